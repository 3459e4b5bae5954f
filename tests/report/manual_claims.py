"""The sentences on an adopted model, and on decisions that people make, as in `claims`."""

from cases import CUTOFF
from claims import GOOD, change


def last(r):
    return r.ledger[-1]


def never(r):
    return f"--promote never is set ({r.title} {change(r)}, with {r.wins} wins to {r.losses} losses)."


def was_turned_down(r):
    return any(each.kind == "reject" and each.candidate_run == r.start.run_id for each in r.ledger)


def replaced(r):
    earlier = r.ledger[-2]
    return earlier.decision == r.decision == "awaiting-approval" and (
        f"Mind the warning below. Warning: The candidate of run {earlier.candidate_run[:8]} had waited for approval "
        f"since {earlier.time:%Y-%m-%d %H:%M} UTC, and can no longer be approved: this one replaces it."
    )


# fmt: off
ADOPTED = [
    lambda r: r.adopted and
        "For a retrain to stay close to this model, its probabilities are used as they are, with a cut-off at "
        f"{CUTOFF}.",
    lambda r: last(r).kind == "adopt" and
        f"Adopted from own.joblib by {last(r).user}. Its training rows are unknown, so a retrain can only be tested on "
        "fresh rows, with --eval. To lift that, adopt it with --trained-on TABLE or --trained-until TIME. "
        f'It flags "1" from a probability of {CUTOFF}, and so will its successors. With --data, adopt would check '
        "dechurn's predictions against the model's own. When new data arrives, retrain from it: dechurn train FILE "
        "--model m --target LABEL --eval FRESH_ROWS",
    lambda r: r.adopted and r.anchor_version == 1 and
        "The learner is a clone of the adopted LGBMClassifier. Some of the champion's training rows are unknown. If "
        "any are among the evaluation rows, it looks better than it is. To train on one, pass --add COLUMN. "
        "Ignored, as not read by the champion: "
        + ", ".join(f'"{name}"' for name in r.given.data if name not in ("a", "b", "c", "id", "day", "bad")) + ".",
]
BY_PEOPLE = [
    lambda r: r.given.promote == "never" and last(r).kind == "train" and not r.version and
        f"This run was set not to promote, whatever the test said. {never(r)} "
        f"Put the candidate in use: dechurn promote --model m --run {r.run}",
    lambda r: last(r).kind == "promote" and
        f"{'Promoted' if r.version else 'Submitted for approval'} manually by {last(r).user}.",
    lambda r: last(r).kind == "promote" and r.version and r.given.promote == "never" and
        "Decided by hand: a person promoted this model. Its run had been set to leave the decision to a person. "
        f'The earlier decision on it was "{r.start.decision}". {never(r)}',
    lambda r: last(r).kind == "promote" and not r.version and r.start.ground == "better" and not was_turned_down(r) and
        "Decided by hand: a person submitted this model for approval, after the gate had passed it. "
        f'Its verdict was: "{GOOD}" The earlier decision on it was "{r.start.decision}".',
    lambda r: last(r).kind == "promote" and not r.version and was_turned_down(r) and
        "Overruled: a person submitted this model for approval, though a validator had rejected it. Mind the warning "
        "below. Warning: It had been submitted before.",
    lambda r: was_turned_down(r) and f"Rejected by Model Risk (account {last(r).user}): Too few rows",
    lambda r: last(r).kind == "reject" and
        "Not approved: a person has turned the new model down. Mend what the reason names, and train again. The same "
        "data and settings will be skipped.",
    replaced,
    lambda r: last(r).kind == "rollback" and
        f"Rolled back from version {r.ledger[-2].version} by {last(r).user}: Too many referrals",
    lambda r: last(r).kind == "rollback" and "Restart whatever serves the champion, so that it loads this version.",
]
# fmt: on

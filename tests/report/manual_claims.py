"""The sentences on an adopted model, on decisions that people make, and on a new cut-off, as in `claims`."""

from cases import CUTOFF, EARLIER_CUTOFF
from claims import GOOD, change, commonest_causes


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


def new_cutoff(r):
    served, old = (r.scored["old"] >= cutoff for cutoff in (r.served_at, CUTOFF))
    new = r.scored["new"] >= CUTOFF
    rates = f"from {served.mean():.2%} to {new.mean():.2%}"
    return r.served_at != CUTOFF and (
        f"With the new cut-off, {(served != new).mean():.2%} change in all. Mind the warning below. "
        f"Warning: The cut-off changes, from {r.served_at} to {CUTOFF}. That is a change of policy: it flips "
        f"{(served != old).sum():,} of the champion's predictions by itself, the new model then flips "
        f"{(old != new).sum():,} ({((old != new) & (new == served)).sum():,} of them back), and "
        f"{(served != new).sum():,} change in all. "
        "Both models are judged at the new cut-off, which only a promotion puts in force. "
        f'The flag rate of "1" {"rises" if new.mean() > served.mean() else "falls"} {rates}. '
        f'The flag rate of "1" goes {rates}. '
        f"Apart from its data, the new model differs from version {r.anchor_version} in these ways:"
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
    lambda r: last(r).kind == "approve" and (r.start.decision, r.start.ground) == ("held", "too-close") and
        'The gate had not passed it. Its verdict was: "Unproven: the two models are too close to tell which is '
        f'better." Submitted for approval manually by {r.ledger[-2].user}. The earlier decision on it was "held". '
        f"Too close to call: cost {change(r)} (p = {r.p_value:.2g}).",
    lambda r: was_turned_down(r) and f"It was submitted for approval on {r.start.time:%Y-%m-%d %H:%M} UTC.",
    replaced,
    lambda r: last(r).kind == "rollback" and
        f"Rolled back from version {r.ledger[-2].version} by {last(r).user}: Too many referrals",
    lambda r: last(r).kind == "rollback" and "Restart whatever serves the champion, so that it loads this version.",
]
NEW_CUTOFF = [
    new_cutoff,
    lambda r: r.served_at != CUTOFF and
        "Both models are at the new cut-off here, so this leaves out the changes that the new cut-off makes by itself. "
        "Flips that come only from the new cut-off are left out. "
        f"The features that account most for the flips, with both models at the new cut-off: {commonest_causes(r)}.",
    lambda r: r.ledger[0].metrics["threshold"] == EARLIER_CUTOFF and
        "Version 2 also changed the cut-off. Its figures here have both models at the new one. With that change, its "
        f"churn is {r.ledger[1].metrics['total_churn']:.2%}.",
    lambda r: r.served_at != CUTOFF and r.version and "Otherwise, restart whatever serves the champion. "
        f"If you cannot accept the warning, go back: dechurn rollback --model m --to {r.anchor_version}",
    lambda r: last(r).kind == "rollback" and
        [each.metrics["threshold"] for each in r.ledger[:2]] == [EARLIER_CUTOFF, CUTOFF] and
        f"The cut-off changes with the version, from {CUTOFF} to {EARLIER_CUTOFF}.",
]
# fmt: on

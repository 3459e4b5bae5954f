"""Every sentence that a report may have, with the records that must bear it out.

Each claim is a function of a run's records. It gives the sentences that are true of that run, or nothing if its
condition does not hold. A report passes if all its sentences are among those, so a new sentence needs a claim here.
"""

import math
from contextlib import suppress
from pathlib import Path

from cases import CUTOFF, OWN
from reading import sentences
from records import auc
from scipy.stats import binomtest

from churn_core import __version__

# These explain a term or a table, or give advice. They assert nothing about a run.
EXPLANATIONS = """
What this page cannot show. Churn is the share of predictions that change.
Up to 0.1 is usually read as little shift, and over 0.25 as a large one. On a few hundred rows, chance alone can give
some. Outcomes are known only for rows like those in the table: if it has only accepted applicants, nothing here shows
how the model does on the others. In a change for the better, it is higher among the newly declined than among the
newly approved. The ratio is a segment's approval rate over that of the best-treated segment, under the same model.
For each example: the features whose part in its log-odds changed most. A plus raises the probability.
"all else" is the rest of the change: the other features, the intercept and any calibration. A feature
accounts for a flip as far as its part in the score moved the way that the row flipped, and the one that moved furthest
is its main cause. A row's first reason is the feature that pushes it most toward a decline. Importance says what the
model uses, and not what causes an outcome. Related features share it. Each version is compared with the one that it
replaced, on the rows that evaluated it. Those rows differ from run to run, so read across a row of the table, and not
down a column. Each cell counts the rows that go from the old model's grade to the new one's. Grade 1 is the lowest
risk. A policy is advised only if it meets every bar. Each figure compares it with retraining every time, and lower is
better in each. --max-loss sets the bar on log loss, and --tolerance those on the other metrics. A policy is named by
its operator and its gate. A plus is better in accuracy, and worse in log loss. Each run is scored on its own next
period, and each difference is from retraining every time. Where lines coincide, the one beneath is drawn wider. Run 1
is the launch. Each reason quotes the rows that its run held out, and the plots the next period's. Each operator by
itself, on the latest periods, with nothing held out and every version promoted. So these figures differ from the
loop's. A row flips back when it returns to its class of two versions ago. Diff: A row on which the two models'
predictions differ.
"""
HEADINGS = {
    "What to do next:",
    "Migration between grades, new model:",
    "Migration between grades, plain retrain:",
    "Each grade's rate:",
    "For your config file, beside this backtest's other settings:",
}
USE = "dechurn predict FILE --model m --output predictions.csv"
GOOD = "Good: the new model is better than the old one, by more than luck explains."
GUARDRAIL = "Not good: the new model breaks a limit that was set for it."


def change(r, name=None, spec=".4f"):
    name = name or r.name
    before, after = (getattr(r, prefix + name) for prefix in ("anchor_", ""))
    spec = ".2%" if name == "accuracy" else spec
    return f"{'improves' if is_better(name, after, before) else 'worsens'} from {before:{spec}} to {after:{spec}}"


def is_better(name, one, other):
    """Apart from accuracy, all the metrics of these runs are losses."""
    return one > other if name == "accuracy" else one < other


def shown(r, prefix=""):
    return format(getattr(r, prefix + r.name), ".2%" if r.name == "accuracy" else ".4f")


def partial(r):
    return r.labelled_rows < r.eval_rows


def champions(r):
    return [each.version for each in r.ledger if each.version]


def evaluated(r):
    if r.given.eval is not None:
        return f"{len(r.given.eval):,} rows of eval.csv"
    return f"the {r.eval_rows:,} newest rows of data.csv"


def train_rows(r):
    return len(r.given.data) - (r.eval_rows if r.given.eval is None else 0)


def group(swap):
    return f"{swap.rows:,} row{'s' * (swap.rows != 1)}" + (
        "" if swap.bad_rate is None else f", with a bad rate of {swap.bad_rate:.1%}"
    )


def features(r):
    """The first story's launch drops a column, which its version 3 adds."""
    if r.given.launch_dropped:
        names = ["a", "b", "c", "region", *["bureau"] * (3 in champions(r))]
    else:
        names = ["a", "b", "c", *["bureau", "region"] * (not r.adopted)]
    return f"{len(names)} features: " + ", ".join(f'"{name}"' for name in names)


def hyper_parameters(r):
    if r.adopted:
        return ", ".join(f"{name}={value}" for name, value in sorted(OWN.get_params().items()) if value is not None)
    return "n_estimators=30, num_leaves=8, n_jobs=1" if r.learner == "LGBMClassifier" else "its defaults"


def auto_chose(r):
    figures, by = r.found.auto_chose.figures, r.given.operator
    fresh = len(r.given.data) - next(e.metrics["train_rows"] for e in r.ledger if e.version == r.anchor_version)
    why = {
        "usual-deadband": f"nothing shows that it is worse in {r.title} than a plain retrain",
        "weaker-deadband": "any stronger deadband is worse than a plain retrain (the next stronger one is worse in log "
        "loss)",
        "no-anchor": "every anchor is worse than a plain retrain, even the weakest in log loss",
    }[figures.rule]
    assert figures.rows <= fresh and (figures.rule == "no-anchor") == (r.operator == "none")
    return (
        f"{'auto' if by == 'auto' else f'--operator {by}'} chose {r.operator}: {why}, on the {figures.rows} newest "
        f"training rows that the champion has not seen. It chose {r.operator}. Each point is one operator at one "
        "strength; further left and lower is better. These are estimates from training rows, so they differ from the "
        "figures above, which come from the evaluation rows."
    )


def over_the_limit(r):
    ids = r.given.eval["id"][((r.scored["old"] >= CUTOFF) != (r.scored["new"] >= CUTOFF)).to_numpy()]
    first = ", ".join(f'"{each}"' for each in ids[:5])
    flips = f"{len(ids):,} of {len(r.scored):,} rows flip ({len(ids) / len(r.scored):.2%})"
    assert len(ids) / len(r.scored) > r.given.max_churn
    return (
        f"The finding: {flips}. --max-churn {r.given.max_churn} failed: {flips}; see rows {first} and "
        f"{len(ids) - 5:,} more."
    )


def inverted(r):
    """The champion learned the first 2,000 rows. It scores by the features that the labels were made from."""
    new, fault = r.given.data[2000:], r.found.broken_data.details[0].figures
    risk = 1.5 * new["a"] + new["b"] + new["c"] + 1.5 * new["bureau"]
    earlier = min(each.metrics["auc"] for each in r.ledger if each.version in (1, 3) and each.metrics["auc"])
    return (abs(auc(risk, new["bad"]) - fault.auc) < 0.05 and fault.auc < 0.5 < fault.usual <= earlier) and (
        f'The data looks broken. In the {len(new):,} new rows, "bad" looks inverted: the champion\'s AUC is '
        f"{fault.auc:.2f}, and was {math.floor(100 * fault.usual) / 100:.2f} or more."
    )


def odds(p):
    if p >= 0.1:
        return f"up to {p:.0%} of the time"
    return "less than 1 time in 1,000" if p < 0.001 else f"at most 1 time in {int(1 / p):,}"


def unmatched(r):
    lone = r.given.old["id"][~r.given.old["id"].isin(r.given.new["id"])]
    count, rows, first = len(lone), len(r.given.old), ", ".join(f'"{each}"' for each in lone[:3])
    return (
        f"Left out, with no match by id: {count / rows:.1%} of the old predictions ({count:,} of {rows:,}). "
        f"The old predictions: {count:,} of {rows:,} ids are unmatched, and were left out (such as {first}). "
        "First find out why so many ids have no match: the rows that are left may not be typical."
    )


def first_reasons(reasons):
    rows = f"the {reasons.rows:,}"
    if reasons.rows < reasons.declined_rows:
        rows = f"a sample of {reasons.rows:,} of the {reasons.declined_rows:,}"
    share = f"{reasons.changed:,} ({reasons.changed / reasons.rows:.1%})"
    rest = reasons.changed - sum(each.rows for each in reasons.changes)
    return (
        f"Of {rows} rows that both models decline, {share} get another first reason. "
        f"These are the commonest changes. Rows with a rarer one: {rest:,}."
    )


def commonest_causes(r):
    ranked = sorted(r.why.features, key=lambda each: -each.share_of_flips)
    return ", ".join(f'"{each.feature}" ({each.share_of_flips:.0%})' for each in ranked[:3])


def routine(r):
    by = f"improves by {-r.change_per_diff:.3f} for each labelled diff" if r.change_per_diff else change(r)
    return r.gate.ground == "routine" and r.deciding_p_value > 0.05 and (
        "Acceptable: nothing shows that the new model is worse than the old one, or that it is better. "
        "A routine retrain, with no proven gain and no significant loss "
        f"(p = {r.deciding_p_value:.2g} in the test for a loss): "
        f"{r.title} {by}. What p means: if the new model were no worse, luck would make it look this bad "
        f"{odds(r.deciding_p_value)}. It is significant if p ≤ 0.05. The test found no significant loss. "
        "That does not prove that there is none, least of all on few rows."
    )  # fmt: skip


# fmt: off
DECISIONS = [
    lambda r: f"{r.decision.replace('-', ' ').capitalize()}: m version {champions(r)[-1]} "
        f"{'is' if r.version else 'stays'} the champion.",
    lambda r: Path(r.report).name in ("report.html", "compare.html", "backtest.html") and f"Report: {r.report}",
    lambda r: champions(r) == [1] == [r.version] and f"Predict with version 1: {USE}",
    lambda r: champions(r) == [1] == [r.version] and not r.adopted and
        "This is the first version, so there is no earlier one to beat. There was no champion, so this is the first "
        "version. There was no earlier version to compare with, so no test or guardrail applied. "
        f"On rows that it did not train on, its {r.title} is {shown(r)}, against {shown(r, 'plain_')} for an "
        f"ordinary fit{' (lower is better)' * (r.name != 'accuracy')}.",
    lambda r: r.version == 1 and not r.adopted and
        "When new data arrives, retrain from it: dechurn train FILE --model m",
    lambda r: r.decision == "skipped" and r.ledger[0].decision == "launched" and
        "Nothing was done, since the data and the settings are those of an earlier run. The model in use has not "
        "changed. Nothing is needed. Train again when the data or the settings have changed. The data and settings are "
        f"unchanged since the run of {r.ledger[0].time:%Y-%m-%d %H:%M} UTC ({r.ledger[0].decision}). --force trains "
        "anyway. To train on the same ones anyway, add: --force",
    lambda r: r.given.max_churn and over_the_limit(r),
    lambda r: r.ground == "guardrail" and
        f"{GUARDRAIL} See which rows break the limit. Mend the cause, or change the limit, and train again. "
        f"Promote it anyway, if you accept the harm: dechurn promote --model m --run {r.run}",
    lambda r: not r.version and f"Keep version {champions(r)[-1]}: do nothing, and no prediction changes.",
    lambda r: (r.ledger[-1].kind, r.start.decision, r.start.ground) == ("promote", "rejected", "guardrail") and
        f'Overruled: a person promoted this model, though the gate had rejected it. Its verdict was: "{GUARDRAIL}" '
        f"Mind the warning below. Warning: the gate had rejected it. Promoted manually by {r.ledger[-1].user}: "
        "Agreed with risk. Otherwise, restart whatever serves the champion. "
        f"If you cannot accept the warning, go back: dechurn rollback --model m --to {champions(r)[-2]}",
    lambda r: r.version and
        f"Restart whatever serves the champion. To go back to version {champions(r)[-2]}: "
        f"dechurn rollback --model m --to {champions(r)[-2]}",
    lambda r: r.version and
        f"If you serve a file, export it again. What loads it now gets version {champions(r)[-1]}, as this does: {USE}",
    lambda r: r.deciding_p_value <= (r.level or 0.05) and change(r).startswith("improves") and
        f"{GOOD} The candidate is better: {r.title} {change(r)} (p = {r.deciding_p_value:.2g}). "
        "Prefer the new model, if its gain is worth that many changed predictions.",
    lambda r: r.name == "accuracy" and (p := binomtest(r.wins, r.wins + r.losses, alternative="greater").pvalue) < 0.05
        and f"The changes are wins: {r.wins} wins to {r.losses} losses (p = {p:.2g}).",
    lambda r: r.gate.ground in ("better", "too-close") and r.deciding_p_value == r.p_value and
        f"What p means: if the new model were no better, luck would make it look this good {odds(r.p_value)}. "
        f"It is significant if p ≤ {r.level or 0.05:.2g}.",
    lambda r: r.decision == "held" and 0.05 < r.p_value < 0.95 and
        "Unproven: the two models are too close to tell which is better. "
        f"Too close to call: cost {change(r)} (p = {r.p_value:.2g}). "
        "Improve the candidate: train again with more rows, new features or another learner. "
        f"Promote it anyway, if you want the change without proof: dechurn promote --model m --run {r.run}",
    lambda r: r.decision == "held" and r.p_value <= 0.16 and
        "The new model is ahead, so test it on more labelled rows. Train again with: --eval FILE",
    lambda r: r.decision == "held" and not r.given.promote and
        "If this is a routine retrain, which need not prove a gain, train again with: --promote unless-worse",
    inverted,
    lambda r: r.ground == "broken-data" and
        "Not good: the new data looks broken, so it can neither train a model nor test one. Mend the data, as the "
        "reason says, and train again. These figures come from a table that looks broken, so they do not show which "
        "model is better. If the change in the data is meant, train once with: --promote always",
    lambda r: "bad" not in r.given.eval and r.decision == "needs-labels" and
        "No verdict yet: it takes the true outcomes of some rows on which the two models disagree. "
        f"{r.diffs:,} changed predictions have no label. It leaves out changed predictions that have no label yet. "
        "Export a random sample of the rows in dispute: dechurn diffs --model m --output sheet.csv",
    lambda r: r.decision == "needs-labels" and
        "Fill in each row's true outcome, from the top, and hand it back: dechurn review sheet.csv --model m",
    routine,
    lambda r: r.ledger[-1].kind == "review" and
        "In the labelled sample, a changed prediction improves cost by "
        f"{(r.worked_out['anchor_cost'] - r.worked_out['cost']) / r.churn:.3f} on average. "
        f"{r.eval_rows - r.diffs:,} labels are for ids that are not among the diffs, and do not count. Wins and losses "
        f"are counted on {r.wins + r.losses:,} labelled rows. Churn is that of the whole pool, where {r.diffs:,} of "
        f"{len(r.given.eval):,} predictions change.",
    lambda r: f"This model was trained on {r.start.time:%Y-%m-%d at %H:%M} UTC, by run {r.start.run_id[:8]}. That "
        "run's report shows where the predictions change, and how the probabilities move. It is among that run's "
        "artifacts in MLflow, and is named training.html once the model is promoted.",
    lambda r: r.ledger[-1].decision == "awaiting-approval" and
        "It has not been approved yet. An approval puts exactly this model in use. If a schedule retrains it, you can "
        "also decide in Prefect's UI, with a Custom run of the deployment in the flow named approval. "
        "Try it on live rows: dechurn compare champion candidate --model m --data FILE",
    lambda r: not r.version and
        f"Approve it as version {r.ledger[-1].candidate_version:d}, adding --by NAME and --reason TEXT for the record: "
        f"dechurn approve --model m --run {r.run}",
    lambda r: r.decision == "awaiting-approval" and f"Or reject it: dechurn reject --model m --run {r.run}",
    lambda r: f"This page is about the model of run {r.candidate_run or r.run_id}, registered as version "
        f"{r.ledger[-1].candidate_version:d}.",
    lambda r: r.ledger[-1].kind == "approve" and r.ledger[-1].user == r.start.user and
        "Approved: a person has signed off on the new model. "
        f"Approved by Model Risk (account {r.start.user}): Signed off",
    lambda r: r.ledger[-1].kind in ("approve", "reject") and r.ledger[-1].user == r.start.user and
        "The account that decided is also the one that trained the model. "
        f"It was submitted for approval on {r.start.time:%Y-%m-%d %H:%M} UTC.",
    lambda r: " ".join(
        f"Version {each.anchor_version} was rolled back." for each in r.ledger if each.kind == "rollback"),
]
FIGURES = [
    lambda r: f"{r.diffs:,} of {r.eval_rows:,} predictions change ({r.diffs / r.eval_rows:.2%}).",
    lambda r: f"{r.title.capitalize()} {change(r)}{' on the rows with a label' * partial(r)}"
        f"{', before the refit' * bool(r.refit_rows)}.",
    lambda r: (name := r.tables["Across versions"][0][-1].removeprefix("new ")) in ("cost", "log loss") and
        f"In {name}, lower is better.",
    lambda r: r.tables["Across versions"][0][-1] == "new accuracy" and "In accuracy, higher is better.",
    lambda r: r.worked_out["accuracy"] and r.threshold is None and
        f"Of the {r.diffs:,} changed predictions, {r.diffs - r.wins - r.losses:,} count as neither a win nor a loss: "
        "both models are wrong. Cut-off: none applied, so each model's own predicted classes are compared.",
    lambda r: is_better(r.name, getattr(r, f"plain_{r.name}"), getattr(r, r.name)) and
        f"A plain retrain did better in {r.title}: see the notes. Anchoring did worse than a plain retrain on the "
        f"evaluation rows: its {r.title} is {shown(r)}, against {shown(r, 'plain_')}. For a weaker anchor, lower "
        "--max-loss if the operator is auto, and otherwise --alpha. --operator none uses no anchor.",
    lambda r: " ".join(
        f"The new model {'changes' if r.version else 'would change'} {r.churn:.2%} of the predictions{rows}{plain}."
        for rows in ("", f" on {evaluated(r)}")
        for plain in ["" if r.plain_churn is None else f", against {r.plain_churn:.2%} for a plain retrain"]),
    lambda r: f"Churn ratio {r.churn / r.plain_churn:.2f} (a plain retrain is 1).",
    lambda r: r.name != "accuracy" and r.ground != "broken-data" and
        f"The test goes by {r.title}, in which some rows count more, so wins and losses may lean the other way.",
    lambda r: r.threshold == CUTOFF and
        f'At this cut-off a missed case costs {1 - CUTOFF:g}, and a false alarm {CUTOFF}. Rows are flagged as "1" from '
        f'a probability of {CUTOFF}. Cut-off: {CUTOFF}, on the probability of "1".',
    lambda r: f"Trained on {train_rows(r):,} rows, evaluated on {evaluated(r)}. "
        f"Trained on {train_rows(r):,} rows, evaluated on {r.eval_rows:,}.",
    lambda r: f"The evidence is {r.eval_rows:,} rows, of which {r.labelled_rows:,} have a label.",
    lambda r: partial(r) and
        f"{1 - r.labelled_rows / r.eval_rows:.1%} of the compared rows have no label. Of the {r.diffs:,} changed "
        f"predictions, {r.diffs - r.wins - r.losses:,} count as neither a win nor a loss: there is no label. "
        f"* Only on the {r.labelled_rows:,} of {r.eval_rows:,} rows that have a label.",
    unmatched,
    lambda r: f"These are {len(r.tables['Examples of changed predictions']) - 1} of the {r.diffs:,} changed "
        "predictions.",
    lambda r: f"The table has the {len(r.tables['The probabilities that move most']) - 1} rows that move most, of "
        f"{r.eval_rows:,} in all.",
    lambda r: f"Probabilities move by {r.score_shift:.3f} on average"
        + ("" if r.plain_score_shift is None else f" (a plain retrain's by {r.plain_score_shift:.3f})")
        + ("." if r.score_shift_max is None else f", and by {r.score_shift_max:.3f} at most."),
    lambda r: "Churn by cut-off: " + ", ".join(
        f"{each.churn:.1%} at {each.cutoff:g}" for each in r.scores.cutoffs
        if each.cutoff in (0.05, 0.1, 0.25, 0.5, 0.75, 0.9)) + ".",
    lambda r: f'The flag rate of "1" goes from {r.anchor_flag_rate:.2%} to {r.flag_rate:.2%}. Of the tenth of the rows '
        f"that scored highest, {r.top_overlap:.0%} still do.",
    lambda r: f"Calibration error {change(r, 'calibration_error', '.2%')}{', on the rows with a label' * partial(r)}"
        f"{', before the refit' * bool(r.refit_rows)}.",
]
MODELS = [
    lambda r: f'The label is the column "bad" of data.csv, with fingerprint '
        f'{(r.start or r.ledger[-1]).data_fingerprint}.',
    lambda r: r.given.operator not in ("carry", "ensemble") and f"It is one {r.learner}, and reads {features(r)}.",
    lambda r: f"It has {r.given.trees:,} trees, and an ordinary fit with its hyper-parameters has 30.",
    lambda r: r.given.operator in ("carry", "ensemble") and
        f"It is an ensemble of {2 + (r.given.operator == 'ensemble')} models, and reads {features(r)}.",
    lambda r: r.ledger and f"Any other setting has its default in dechurn {__version__}, or had no effect. The "
        f"learner's hyper-parameters: {hyper_parameters(r)}.",
    lambda r: r.ledger and hyper_parameters(r) != "its defaults" and "Any other has its default.",
    lambda r: not (r.given.add or r.given.grades) and
        f"Its learner, hyper-parameters, features, cut-off and grades are those of version {r.anchor_version}.",
    lambda r: (r.given.add or r.given.grades) and
        f"Apart from its data, the new model differs from version {r.anchor_version} in these ways:",
    lambda r: f'The candidate also learns from "{r.given.add[0]}", so its callers must send that too.',
    lambda r: not r.given.mature_after and "No time was set for outcomes to show, so every label is taken as final.",
    lambda r: not r.given.segment and "No segment was named, so no group of customers was checked by itself.",
    lambda r: not r.given.max_churn and
        "No guardrail was set, so nothing limits how many decisions or grades may change.",
    lambda r: r.operator_settings.alpha > 0 and
        "The new model is anchored on the champion, so it keeps some of its mistakes, and learns more slowly.",
    lambda r: r.given.operator == "carry" and
        f'The new model is anchored by "carry at {r.given.alpha}": each score is {r.given.alpha:.0%} the old model\'s '
        f"and {1 - r.given.alpha:.0%} a plain retrain's.",
    lambda r: (o := r.operator_settings).name == "deadband" and
        f'The new model is anchored by "deadband of {o.band} around a carry of {o.alpha}": a row keeps its old '
        f"probability unless a blend of {o.alpha:.0%} old model and {1 - o.alpha:.0%} fresh fit differs clearly from "
        f"it (by about {o.band / 4:.2f} at a probability of 0.5, and by less towards 0 or 1).",
    lambda r: (o := r.operator_settings).name == "projected" and
        f'The new model is anchored by "projected deadband of {o.band} with a carry of {o.alpha}": it is one model, '
        "fitted to keep each row's old probability unless a retrain differs clearly from it (by about "
        f"{o.band / 4:.2f} at a probability of 0.5), and then to hold back {o.alpha:.0%} of the change.",
    auto_chose,
    lambda r: r.given.operator == "auto" and (r.churn, r.log_loss) == (r.plain_churn, r.plain_log_loss) and
        "It is a plain retrain, since an anchor would have lost too much quality: see the notes.",
    lambda r: r.chains == r.given.chains and
        f"As a check on luck, {r.chains} chains repeat the retrain. They end at churn {r.chain_churn:.2%} ± "
        f"{r.chain_churn_sd:.2%}, {r.chain_wlr:.2f} ± {r.chain_wlr_sd:.2f} wins for each loss, and an improvement in "
        f"cost of {r.chain_gain:.4f} ± {r.chain_gain_sd:.4f} (above 0 is better). Their churn need not be the "
        f"candidate's {r.churn:.2%}: each learns from only a random part of the data, and moves further with each step "
        f"that it takes. None of them is put in use. Each of {r.chains} chains makes the new model again from the old "
        "one, on a random part of the data. Their spread shows how much is luck. With less data, they tend to gain "
        "less and to change more. They take up to 3 steps where it takes one, so they end further from the old model.",
    lambda r: r.refit_rows == len(r.given.data) and " ".join(
        f"What {verb} is a refit on all {r.refit_rows:,} rows, which differs from the candidate on "
        f"{r.refit_distance:.2%} of them." for verb in ("would ship", "ships")[: 1 + bool(r.version)]),
    lambda r: r.refit_rows and
        "Churn, flag rates and changes in probability are the refit's, on the evaluation rows. It has learned the "
        "evaluation rows' labels, so the figures that need labels are the candidate's. The refit has learned these "
        "rows' labels, so bad rates are given only for the model that was tested. The new model is the one that was "
        "tested, before its refit. The model that ships is a refit, which has also learned the test rows. No label can "
        "judge it, so the figures that need labels are those of the model before it.",
]
IMPACT = [
    lambda r: r.positive == "1" and
        'A row counts as declined if it is flagged as "1", and as approved otherwise. The bad rate is the share of a '
        'group\'s labelled rows that truly are "1". Predicted is the mean probability of "1" in a grade, and observed '
        "the share that came true, both on the rows with a label.",
    lambda r: f"Newly approved (no longer flagged): {group(r.impact.swap_set.newly_approved)}. "
        f"Newly declined (now flagged): {group(r.impact.swap_set.newly_declined)}.",
    lambda r: f"Before the refit, newly approved: {group(r.impact.tested_swap_set.newly_approved)}; newly declined: "
        f"{group(r.impact.tested_swap_set.newly_declined)}.",
    lambda r: r.ground == "better" and (s := r.impact.swap_set).newly_approved.bad_rate > s.newly_declined.bad_rate and
        f"The swap set leans the other way: the bad rate is {s.newly_approved.bad_rate:.1%} among the newly approved, "
        f"and {s.newly_declined.bad_rate:.1%} among the newly declined.",
    lambda r: f"Approval rates by {r.given.segment[0]}:",
    lambda r: r.diffs and "Where churn concentrates" not in r.tables and
        "No part of the data has clearly more than the rest.",
    lambda r: f"Importance is a feature's share of what moves the scores of {r.why.rows:,} of the rows, "
        "measured by " + {
        "contributions": "their contributions (SHAP values).",
        "permutation": "permutation: how far a row's score moves when that value is taken from another row. These "
            "reasons come from permutation, and may differ from those that are served."}[r.why.method],
    lambda r: r.why.flipped_rows <= r.diffs and
        f"That is measured on {r.why.flipped_rows:,} flip{'s' * (r.why.flipped_rows != 1)}.",
    lambda r: first_reasons(r.why.first_reasons),
    lambda r: r.served_at == CUTOFF and f"The features that account most for the flips: {commonest_causes(r)}.",
    lambda r: "The population stability index (PSI) compares the rows that were scored here with "
        f"{r.impact.stability.reference_rows:,} rows that the new model was trained on.",
    lambda r: f"The score is compared with that model's scores on the {r.impact.stability.score_rows:,} rows that "
        "tested it when it was trained, before any refit.",
    lambda r: f"On these same rows, the PSI of the new model's scores against the old model's is {r.score_psi:.3f}.",
    lambda r: " ".join(
        f"{title}: {getattr(r, of + 'grade_churn'):.2%} of the rows change their grade, "
        f"{getattr(r, of + 'grade_churn_by_one'):.2%} by one and {getattr(r, of + 'grade_churn_by_more'):.2%} by more."
        for title, of in (("New model", ""), ("Plain retrain", "plain_"))),
    lambda r: f"{r.grade_churn:.2%} of the rows change their grade (under a plain retrain, {r.plain_grade_churn:.2%}): "
        f"{r.grade_churn_by_one:.2%} by one grade, and {r.grade_churn_by_more:.2%} by more.",
]
# fmt: on


def true_sentences(records, claims):
    """A claim that needs a record which the run lacks says nothing of that run."""
    found = {*sentences(EXPLANATIONS), *HEADINGS}
    for claim in claims:
        with suppress(AttributeError, LookupError, TypeError, ZeroDivisionError):
            found |= {*sentences(claim(records) or "")}
    return found

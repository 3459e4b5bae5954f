"""A run's figures as a table and as sentences, with a reason wherever two of them seem to disagree."""

from collections.abc import Iterator, Mapping
from typing import Any

from churn_core.outcome import Outcome
from churn_core.report.figures import FIGURES, UNDEFINED, deciding_figure, figure, from_to
from churn_core.report.section import Footnote
from churn_core.report.summary import Metrics, is_partial, served_prefix, tested_ground

_CHURN = {"churn": ("churn", ".2%"), "grade_churn": ("grade churn", ".2%")}
_CHANGES = _CHURN | {"wins": ("wins", ","), "losses": ("losses", ",")}
_WITHOUT_LABELS = (*_CHURN, "flag_rate")
SHOWN_CUTOFFS = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9)


def starred(heading: str, name: str, metrics: Metrics) -> str:
    """Add a star to the heading if its figure covers only the labelled rows. `coverage` gives the footnote."""
    return heading + "*" * (is_partial(metrics) and name not in _WITHOUT_LABELS)


def coverage(metrics: Metrics) -> list[str]:
    if not is_partial(metrics):
        return []
    labelled, rows = metrics["labelled_rows"], metrics["eval_rows"]
    only = f"* Only on the {labelled:,}{f' of {rows:,}' * (labelled < rows)} rows that have a label."
    biased = " Those are one-sided, so these figures may be far from the truth for all rows."
    biased += " So may churn and the flag rate, since rows seem to have been left out." * (labelled == rows)
    return [Footnote(only + biased * bool(metrics.get("one_sided_labels")))]


def _models(outcome: Outcome) -> dict[str, str]:
    """Map each model's display name, as it stands after the decision, to the prefix of its metrics."""
    get, new = outcome.metrics.get, "candidate"
    if outcome.version:
        new = f"v{outcome.version} before its refit" if get("refit_rows") else f"new champion (v{outcome.version})"
    if get("churn") is None:
        return {new: "", "plain fit": "plain_"}
    old = f"{'old ' * bool(outcome.version)}champion (v{outcome.anchor_version})"
    old += " before its refit" * any(each.code == "judged-before-refit" for each in outcome.findings)
    old = old if outcome.anchor_version else "stored scores"
    served = served_prefix(outcome.metrics)
    recut = {} if served == "anchor_" else {"same, new cut-off": "anchor_"}
    return {old: served, **recut, "plain retrain": "plain_", new: ""}


def _untested(outcome: Outcome) -> dict[str, str]:
    """Like `_models`, for comparisons with a refit. It has trained on the evaluation rows, so no label can judge it."""
    get = outcome.metrics.get
    if get("refit_rows"):
        shipped = f"new champion (v{outcome.version})" if outcome.version else "candidate's refit"
        return ({} if get("churn") is None else {"plain retrain on all rows": "plain_"}) | {shipped: ""}
    return {} if get("tested_churn") is None else {f"candidate against v{outcome.anchor_version} as served": ""}


def side_by_side(outcome: Outcome) -> list[list[str]]:
    """Return a table of the champion, the plain retrain and the candidate, with the deciding metric first."""
    if outcome.decision == "skipped":  # any figures that it has date from an earlier champion
        return []
    get = outcome.metrics.get
    names = [deciding_figure(outcome.metric), *(("log_loss", "recall", "flag_rate") if get("threshold") else ())]
    columns = {name: FIGURES[name] for name in names if get(name) is not None}
    if get("churn") is not None:
        columns |= _CHANGES if get("accuracy") is not None else _CHURN
    if get("grade_churn") is None:
        columns.pop("grade_churn", None)

    def cell(prefix: str, name: str) -> str:
        unchanged = name in _CHANGES and prefix in ("anchor_", "served_")
        tested = get(f"tested_{prefix}{name}")
        return (
            "" if unchanged else figure(get(prefix + name) if tested is None else tested, columns[name][1], UNDEFINED)
        )

    rows = [[title, *(cell(prefix, name) for name in columns)] for title, prefix in _models(outcome).items()]
    for title, prefix in _untested(outcome).items():
        cells = (figure(get(prefix + n), spec) if n in _WITHOUT_LABELS else "" for n, (_, spec) in columns.items())
        rows.append([title, *cells])
    header = ["", *(starred(heading, name, outcome.metrics) for name, (heading, _) in columns.items())]
    return [header, *(row for row in rows if set(row[1:]) - {"", UNDEFINED})] if columns else []


def score_figures(metrics: Metrics, scores: Mapping[str, Any] | None, positive: str | None) -> list[str]:
    """Return sentences on how the probabilities moved."""
    get = metrics.get
    if get("score_shift") is None:
        return []
    plain = "" if get("plain_score_shift") is None else f" (a plain retrain's by {get('plain_score_shift'):.3f})"
    most = "" if get("score_shift_max") is None else f", and by {get('score_shift_max'):.3f} at most"
    lines = [f"Probabilities move by {get('score_shift'):.3f} on average{plain}{most}."]
    if scores and scores["cutoffs"]:
        shown = (each for each in scores["cutoffs"] if each["cutoff"] in SHOWN_CUTOFFS)
        lines.append("Churn by cut-off: " + ", ".join(f"{c['churn']:.1%} at {c['cutoff']:g}" for c in shown) + ".")
        before = get(served_prefix(metrics) + "flag_rate")
        lines.append(
            f'The flag rate of "{positive}" goes from {before:.2%} to {get("flag_rate"):.2%}. Of the '
            f"tenth of the rows that scored highest, {get('top_overlap'):.0%} still do."
        )
    if get("calibration_error") is not None:
        change = from_to("calibration_error", metrics["anchor_calibration_error"], metrics["calibration_error"])
        change += ", on the rows with a label" * is_partial(metrics) + ", before the refit" * bool(get("refit_rows"))
        lines.append(f"Calibration error {change}.")
    return lines


def about_test(outcome: Outcome) -> list[str]:
    """Return `about_counts` for a run, unless its data is broken, in which case no test decides."""
    return [] if tested_ground(outcome) == "broken-data" else list(about_counts(outcome.metrics, outcome.metric))


def about_counts(metrics: Metrics, metric: str | None) -> Iterator[str]:
    """Yield sentences on why the wins and losses differ from the verdict, or do not add up to the changes."""
    get = metrics.get
    wins, losses, diffs = get("wins"), get("losses"), get("tested_diffs", get("diffs"))
    if wins is None or losses is None:
        return
    if wins + losses and ((name := deciding_figure(metric)) != "accuracy" or get("wlr_p_value") is not None):
        heading = "weighted accuracy" if name == "accuracy" else FIGURES[name][0]
        yield f"The test goes by {heading}, in which some rows count more, so wins and losses may lean the other way."
        if name == "cost" and (cut := get("break_even")):
            yield f"By the learner's class weights, a missed case costs {1 - cut:.3g}, and a false alarm {cut:.3g}."
        elif name == "cost" and (cut := get("tested_threshold", get("threshold"))):
            yield f"At this cut-off a missed case costs {1 - cut:.3g}, and a false alarm {cut:.3g}."
    if (votes := (get("group_wins"), get("group_losses"))) not in ((None, None), (wins, losses)):
        yield (
            f"The test gives each group one vote, {votes[0]:,} to {votes[1]:,}, since its rows are not "
            f"independent. The tables count rows: {wins:,} to {losses:,}."
        )
    if get("labelled_rows") and diffs and (rest := diffs - wins - losses):
        why = "both models are wrong" if get("labelled_rows") == get("eval_rows") else "there is no label"
        why += ", or both models are wrong" * (get("labelled_rows") != get("eval_rows") and get("flag_rate") is None)
        yield f"Of the {diffs:,} changed predictions, {rest:,} count as neither a win nor a loss: {why}."


def operator_in_words(operator: str | None, settings: Mapping[str, Any] | None) -> str | None:
    """Say what an outcome's operator and its strength do."""
    match settings:
        case {"name": "carry", "alpha": share}:
            does = f"each score is {share:.0%} the old model's and {1 - share:.0%} a plain retrain's"
        case {"name": "deadband", "alpha": share, "band": band}:
            target = f"a blend of {share:.0%} old model and {1 - share:.0%} " if share else "a "
            does = (
                f"a row keeps its old probability unless {target}fresh fit differs clearly from it "
                f"(by about {band / 4:.2f} at a probability of 0.5, and by less towards 0 or 1)"
            )
        case {"name": "projected", "alpha": share, "band": band}:
            does = (
                f"it is one model, fitted to keep each row's old probability unless a retrain differs clearly from it "
                f"(by about {band / 4:.2f} at a probability of 0.5), and then to hold back {share:.0%} of the change"
            )
        case {"name": "distill", "alpha": share}:
            does = f"it learns {share:.0%} from the old model's scores and {1 - share:.0%} from the labels"
        case {"name": "rcp" | "diplopia", "alpha": share}:
            does = f"where the old model is right, it learns {share:.0%} from that model's scores, not just the labels"
        case _:
            return None
    return f'The new model is anchored by "{operator}": {does}.'


def _about_chains(outcome: Outcome) -> Iterator[str]:
    get = outcome.metrics.get

    def spread(name: str, spec: str) -> str:
        return f"{figure(get(name), spec)} ± {figure(get(name + '_sd'), spec)}".removesuffix(" ± -")

    if get("forecast_churn_ratio") is not None:
        yield (
            f"Forecast churn ratio {spread('forecast_churn_ratio', '.2f')} over {outcome.chains} chains: a retrain "
            f"anchored as they were should change {get('forecast_churn_ratio'):.0%} as many predictions as a plain one."
        )
    if averaged := get("chains_averaged"):
        yield (
            f"In place of one plain fit, the new model learns from the mean of {averaged:.0f} chains, each a fit to a "
            "random part of the data. That mean has less noise."
        )
    elif get("chain_churn") is not None:
        heading, spec = FIGURES[deciding_figure(outcome.metric)]
        gain = f", and an improvement in {heading} of {spread('chain_gain', spec)} (above 0 is better)"
        gain *= get("chain_gain") is not None
        own = get("tested_churn", get("churn"))
        ratio = "" if get("chain_wlr") is None else f", {spread('chain_wlr', '.2f')} wins for each loss"
        yield (
            f"As a check on luck, {outcome.chains} chains repeat the retrain. They end at churn "
            f"{spread('chain_churn', '.2%')}{ratio}{gain}. Their churn need not be the candidate's {own:.2%}: "
            "each learns from only a random part of the data, and moves further with each step that it takes. "
            "None of them is put in use."
        )


def key_figures(outcome: Outcome) -> list[str]:
    """Return a run's main figures as sentences."""
    get, lines = outcome.metrics.get, [*coverage(outcome.metrics), *about_test(outcome)]
    if tested_ground(outcome) == "broken-data":
        lines.append("These figures come from a table that looks broken, so they do not show which model is better.")
    if get("threshold") is not None:
        lines.append(f'Rows are flagged as "{outcome.positive}" from a probability of {get("threshold"):.4g}.')
    if get("churn_ratio") is not None:
        lines.append(f"Churn ratio {get('churn_ratio'):.2f} (a plain retrain is 1).")
    lines += [*filter(None, [operator_in_words(outcome.operator, outcome.operator_settings)]), *_about_chains(outcome)]
    if get("labels") is not None:
        lines.append(
            f"Wins and losses are counted on {get('labels'):,} labelled rows. Churn is that of the whole pool, where "
            f"{get('diffs'):,} of {get('eval_rows'):,} predictions change."
        )
    rows = outcome.measured_on or f"{get('eval_rows') or 0:,}"
    if get("train_rows"):
        lines.append(f"Trained on {get('train_rows'):,} rows, evaluated on {rows}.")
    if get("refit_rows"):
        own = "Churn, flag rates and changes in probability are" if get("churn") is not None else "The flag rate is"
        has_any = get("churn") is not None or get("flag_rate") is not None
        own = f"{own} the refit's, on the evaluation rows. " if has_any else ""
        lines.append(
            f"What {'ships' if outcome.version else 'would ship'} is a refit on all {get('refit_rows'):,} rows, which "
            f"differs from the candidate on {get('refit_distance'):.2%} of them. {own}It has learned the "
            "evaluation rows' labels, so the figures that need labels are the candidate's."
        )
    return lines

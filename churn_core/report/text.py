"""Results as plain text, for a terminal or a log."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from churn_core.outcome import Activity, HistoryEntry, Outcome

# A model's figures, by their names in a result: the heading and the format. METRICS has them too, but `--help` imports
# this module, and must not import NumPy.
FIGURES = {
    "accuracy": ("accuracy", ".2%"),
    "balanced_accuracy": ("balanced accuracy", ".2%"),
    "cost": ("cost", ".4f"),
    "log_loss": ("log loss", ".4f"),
    "auc": ("AUC", ".4f"),
    "recall": ("recall", ".1%"),
    "precision": ("precision", ".1%"),
    "flag_rate": ("flag rate", ".2%"),
    "calibration_error": ("calibration error", ".2%"),
}
_CHANGES = {"churn": ("churn", ".2%"), "wins": ("wins", ","), "losses": ("losses", ",")}
SHOWN_CUTOFFS = (0.05, 0.1, 0.25, 0.5, 0.75, 0.9)


def figure(value: float | None, spec: str) -> str:
    if value is None or math.isnan(value):
        return "-"
    return "infinite" if math.isinf(value) else format(value, spec)


def points(difference: float | None) -> str:
    """A difference between shares, in percentage points."""
    return figure(None if difference is None else 100 * difference, "+.2f")


def table(rows: Sequence[Sequence[str]], left: int = 1) -> str:
    """Aligned columns: the first `left` to the left, the others to the right."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    aligned = (
        [cell.ljust(widths[n]) if n < left else cell.rjust(widths[n]) for n, cell in enumerate(row)] for row in rows
    )
    return "\n".join(("  " + "   ".join(row)).rstrip() for row in aligned)


def headline(outcome: Outcome) -> str:
    title = outcome.decision.replace("-", " ").capitalize()
    if outcome.version:
        return f"{title}: {outcome.model} version {outcome.version} is the champion."
    if outcome.anchor_version:
        return f"{title}: {outcome.model} version {outcome.anchor_version} stays the champion."
    return f"{title}: {outcome.model} has no champion."


def deciding_figure(outcome: Outcome) -> str:
    return (outcome.metric or "accuracy").replace("-", "_")


def side_by_side(outcome: Outcome) -> list[list[str]]:
    """The candidate beside the plain retrain and the champion, under a header row. The deciding metric is first."""
    get = outcome.metrics.get
    names = [deciding_figure(outcome), *(("log_loss", "recall", "flag_rate") if get("threshold") else ())]
    columns = {name: FIGURES[name] for name in names if get(name) is not None}
    models = {"candidate": "", "plain fit": "plain_"}
    if get("churn") is not None:
        columns |= _CHANGES if get("accuracy") is not None else {"churn": _CHANGES["churn"]}
        champion = f"champion (v{outcome.anchor_version})" if outcome.anchor_version else "stored scores"
        models = {champion: "anchor_"} if len(columns) > 1 else {}
        if get("policy_churn") is not None:
            models = {champion: "served_", "  at the new cut-off": "anchor_"}
        models |= {"plain retrain": "plain_", "candidate": ""}

    def cell(prefix: str, name: str) -> str:
        return (
            ""
            if name in _CHANGES and prefix in ("anchor_", "served_")
            else figure(get(prefix + name), columns[name][1])
        )

    rows = [[title, *(cell(prefix, name) for name in columns)] for title, prefix in models.items()]
    return [["", *(heading for heading, _ in columns.values())], *rows] if columns else []


def score_findings(metrics: Mapping[str, Any], scores: Mapping[str, Any] | None, positive: str | None) -> list[str]:
    """How the probabilities moved, in sentences."""
    get = metrics.get
    if get("score_shift") is None:
        return []
    plain = "" if get("plain_score_shift") is None else f" (a plain retrain's by {get('plain_score_shift'):.3f})"
    most = "" if get("score_shift_max") is None else f", and by {get('score_shift_max'):.3f} at most"
    lines = [f"Probabilities move by {get('score_shift'):.3f} on average{plain}{most}."]
    if scores and scores["cutoffs"]:
        shown = (each for each in scores["cutoffs"] if each["cutoff"] in SHOWN_CUTOFFS)
        lines.append("Churn by cut-off: " + ", ".join(f"{c['churn']:.1%} at {c['cutoff']:g}" for c in shown) + ".")
        rates = f"{get('anchor_flag_rate'):.2%} to {get('flag_rate'):.2%}"
        lines.append(
            f'The flag rate of "{positive}" goes from {rates}; {get("top_overlap"):.0%} of the top tenth stay in it.'
        )
    if get("calibration_error") is not None:
        lines.append(
            f"Calibration error goes from {get('anchor_calibration_error'):.2%} to {get('calibration_error'):.2%}."
        )
    return lines


def findings(outcome: Outcome) -> list[str]:
    """The main figures, in sentences."""
    get, lines = outcome.metrics.get, []

    def spread(name: str, spec: str) -> str:
        return f"{figure(get(name), spec)} ± {figure(get(name + '_sd'), spec)}".removesuffix(" ± -")

    if get("threshold") is not None:
        lines.append(f'Rows are flagged as "{outcome.positive}" from a probability of {get("threshold"):.4g}.')
    if get("churn_ratio") is not None:
        lines.append(f"Churn ratio {get('churn_ratio'):.2f} (a plain retrain is 1).")
    if get("forecast_churn_ratio") is not None:
        lines.append(f"Forecast churn ratio {spread('forecast_churn_ratio', '.2f')} over {outcome.chains} chains.")
    if get("chain_churn") is not None:
        heading, spec = FIGURES[deciding_figure(outcome)]
        gain = "" if get("chain_gain") is None else f", and a gain in {heading} of {spread('chain_gain', spec)}"
        lines.append(
            f"{outcome.chains} chains from the champion end at churn {spread('chain_churn', '.2%')}, "
            f"WLR {spread('chain_wlr', '.2f')}{gain}."
        )
    if get("labels") is not None:
        lines.append(
            f"Used {get('labels'):,} labels, for {get('diffs'):,} diffs in a pool of {get('eval_rows'):,} rows."
        )
    if get("train_rows"):
        lines.append(f"Trained on {get('train_rows'):,} rows, evaluated on {get('eval_rows'):,}.")
    if get("refit_rows"):
        churn = (
            "" if get("refit_churn") is None else f", and its churn is {get('refit_churn'):.2%} on the evaluation rows"
        )
        moved = get("refit_threshold") != get("threshold")
        lines.append(
            f"What ships is a refit on all {get('refit_rows'):,} rows. It differs from the candidate on "
            f"{get('refit_distance'):.2%} of them{churn}."
            + (f" It flags from {get('refit_threshold'):.4g}." if moved else "")
        )
    return lines


def describe(outcome: Outcome) -> str:
    rows = side_by_side(outcome)
    closing = [
        *findings(outcome),
        *score_findings(outcome.metrics, outcome.scores, outcome.positive),
        *(f"Note: {note}" for note in outcome.notes),
    ]
    if outcome.report:
        closing.append(f"Report: {outcome.report}")
    parts = [f"{headline(outcome)}\n{outcome.reason}", table(rows) if rows else "", "\n".join(closing)]
    return "\n\n".join(filter(None, parts))


def describe_activity(activity: Activity) -> list[str]:
    if (last := activity.last_run) is None:
        return []
    streak = f" ({activity.in_a_row} in a row)" if activity.in_a_row > 1 and last.result != "running" else ""
    # An error speaks of its own time, which may be long past.
    undecided = {"failed": f" The cause then: {last.reason}", "unfinished": f" {last.reason}"}.get(last.result, "")
    lines = [f"The last train run, at {last.time:%Y-%m-%d %H:%M} UTC: {last.result}{streak}.{undecided}"]
    if (total := sum((counts := activity.since_last_change).values())) > 1:
        results = ", ".join(f"{count} {result}" for result, count in counts.items())
        lines.append(f"{total} runs in a row have brought no new champion: {results}.")
    return lines


def describe_history(entries: Sequence[HistoryEntry]) -> str:
    columns = {name: FIGURES[name][1] for name in map(deciding_figure, entries)}
    columns |= {"churn": ".2%", "wins": ",", "losses": ",", "p_value": ".2g"}
    header = ["time (UTC)", "decision", "run", "data", "version", "anchor", *columns]
    rows = [
        [
            f"{entry.time:%Y-%m-%d %H:%M}",
            entry.decision,
            str(entry.run_id)[:8],
            (entry.data_fingerprint or "-")[:8],
            *(figure(number, "d") for number in (entry.version, entry.anchor_version)),
            *(figure(entry.metrics.get(name), spec) for name, spec in columns.items()),
        ]
        for entry in entries
    ]
    head, *lines = table([header, *rows], left=4).splitlines()
    return "\n".join([head, *(f"{line}\n      {entry.reason}" for line, entry in zip(lines, entries, strict=True))])


def comparison_verdict(metrics: Mapping[str, Any], reason: str) -> tuple[str, str]:
    title = f"{metrics['diffs']:,} of {metrics['eval_rows']:,} predictions change ({metrics['churn']:.2%})."
    if metrics["labelled_rows"]:
        return title, reason
    return title, "Without labels, it is unknown whether the changes are wins." + "".join(
        reason.partition(" Warning:")[1:]
    )


def comparison_figures(metrics: Mapping[str, Any]) -> list[list[str]]:
    def within(name: str, spec: str) -> str:
        value, low, high = (metrics[name + suffix] for suffix in ("", "_low", "_high"))
        if name == "wlr" and metrics["wins"] and not metrics["losses"]:
            value = high = math.inf
        return f"{figure(value, spec)} ({figure(low, spec)} to {figure(high, spec)})"

    changes = [
        [heading, f"{figure(metrics.get('anchor_' + name), spec)} -> {figure(metrics[name], spec)}"]
        for name, (heading, spec) in FIGURES.items()
        if figure(metrics.get(name), spec) != "-"
    ]
    rows = [["churn", within("churn", ".2%")]]
    if not metrics["labelled_rows"]:
        return [*rows, *changes]
    return [
        *rows,
        ["labelled rows", f"{metrics['labelled_rows']:,}"],
        ["win-loss ratio", within("wlr", ".2f")],
        *changes,
        ["negative flip rate", figure(metrics["negative_flip_rate"], ".2%")],
        ["BTC (right stays right)", figure(metrics["btc"], ".2%")],
        ["BEC (wrong stays wrong)", figure(metrics["bec"], ".2%")],
    ]


def flip_rows(flips: Sequence[Mapping[str, Any]]) -> list[list[str]]:
    counts = ("rows", "wins", "losses")
    return [["from", "to", *counts], *([flip["from"], flip["to"], *(f"{flip[n]:,}" for n in counts)] for flip in flips)]


def describe_comparison(result: Mapping[str, Any]) -> str:
    recalls = [[c["class"], *(figure(c[n], ".1%") for n in ("anchor_recall", "recall"))] for c in result["classes"][:8]]
    parts = [
        "\n".join(comparison_verdict(result["metrics"], result["reason"])),
        table(comparison_figures(result["metrics"]), left=2),
        "\n".join(score_findings(result["metrics"], result["scores"], result["positive"])),
        table(flip_rows(result["flips"][:8]), left=2) if result["flips"] else "",
        table([["class", "old recall", "new recall"], *recalls]) if result["metrics"]["labelled_rows"] else "",
        "\n".join([*(f"Note: {note}" for note in result["notes"]), f"Report: {result['report']}"]),
    ]
    return "\n\n".join(filter(None, parts))

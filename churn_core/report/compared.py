"""Sentences and table rows that compare two models' predictions."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from churn_core.findings import Finding
from churn_core.report.figures import FIGURES, UNDEFINED, figure
from churn_core.report.key_figures import starred
from churn_core.report.steps import Step, worth_more_labels
from churn_core.report.summary import Metrics, contrary_swaps, judgement
from churn_core.report.wording import reason_of, warnings_of

Rows = list[list[str]]
MANY_UNMATCHED = 0.1  # of an input's rows
_NO_LABELS = "Without labels, it is unknown whether the changes are for the better."
_STEPS = {
    "better": [Step("Prefer the new model, if its gain is worth that many changed predictions.")],
    "worse": [Step("Prefer the old model. The tables below show where the new one loses.")],
    "one-sided": [
        Step("Get labels for a random sample of all rows, whatever the old model said of them, and compare again."),
        Step("Or let these labels decide, though they may mislead. Compare again with:", "--accept-one-sided"),
    ],
    "untestable": [Step("Compare again with what the reason says is lacking.")],
}


def headline(metrics: Metrics) -> str:
    return f"{metrics['diffs']:,} of {metrics['eval_rows']:,} predictions change ({metrics['churn']:.2%})."


def reason(metrics: Metrics, findings: Sequence[Finding]) -> str:
    if metrics["labelled_rows"]:
        return reason_of(findings)
    return f"{_NO_LABELS} Warning: {warnings}" if (warnings := warnings_of(findings)) else _NO_LABELS


def cutoff_in_words(cutoffs: Mapping[str, float | None], positive: str | None) -> str:
    """Say from which probability each model flags a row. A model that has no cut-off gave its classes itself."""
    old, new = ("none" if cutoffs[model] is None else f"{cutoffs[model]:.4g}" for model in ("old", "new"))
    if cutoffs["old"] is None and cutoffs["new"] is None:
        return "none applied, so each model's own predicted classes are compared"
    both = old if old == new else f"{old} (old) and {new} (new)"
    return f'{both}, on the probability of "{positive}"'


def _unmatched(findings: Sequence[Finding]) -> list[Mapping[str, Any]]:
    notes = (each.figures for each in findings if each.code == "unjoined-rows")
    return [figures for figures in notes if figures["problem"] == "unmatched"]


def many_unmatched(findings: Sequence[Finding]) -> bool:
    """Return whether many predictions were left out for want of a match. Labels may well cover more rows."""
    return any(each["count"] >= MANY_UNMATCHED * each["rows"] and each["predictions"] for each in _unmatched(findings))


def left_out(metrics: Metrics, findings: Sequence[Finding]) -> list[str]:
    """Return sentences on the share of each input that has no match, and of the compared rows that has no label."""
    shares = [
        f"{_part(each['count'], each['rows'])} of {each['table']} ({each['count']:,} of {each['rows']:,})"
        for each in _unmatched(findings)
    ]
    lines = [f"Left out, with no match by id: {'; '.join(shares)}."] if shares else []
    rows, unlabelled = metrics["eval_rows"], metrics["eval_rows"] - metrics["labelled_rows"]
    return lines + [f"{_part(unlabelled, rows)} of the compared rows have no label."] * (0 < unlabelled < rows)


def _part(count: int, rows: int) -> str:
    """Format a share so that a few rows do not read as none, nor nearly all as all."""
    share = count / rows
    return "under 0.1%" if share < 0.001 else "over 99.9%" if 0.999 < share < 1 else f"{share:.1%}"


def summary(
    ground: str | None, metrics: Metrics, metric: str, findings: Sequence[Finding], impact: Mapping[str, Any]
) -> str:
    lines = judgement(ground, metrics, metric) if metrics["labelled_rows"] else [_NO_LABELS]
    lines = lines if metrics["diffs"] or metrics["labelled_rows"] else ["The two models agree on every row."]
    lines += [*contrary_swaps(ground, impact), *left_out(metrics, findings)]
    return " ".join([*lines, *["Mind the warning below."] * bool(warnings_of(findings))])


def next_steps(ground: str | None, metrics: Metrics, findings: Sequence[Finding]) -> list[Step]:
    check = Step("First find out why so many ids have no match: the rows that are left may not be typical.")
    return [*[check] * many_unmatched(findings), *_choices(ground, metrics)]


def _choices(ground: str | None, metrics: Metrics) -> list[Step]:
    if not metrics["diffs"] and ground not in ("better", "worse"):
        return [Step("Use either model: on these rows, no prediction depends on the choice.")]
    if not metrics["labelled_rows"]:
        return [Step("To learn which model is better, compare again with the true outcomes:", "--labels FILE")]
    keep = Step("Prefer the old model, unless you want the new one for another reason: no gain is proven.")
    more = Step("The new one is ahead, so more labelled rows may settle it. Compare again with:", "--labels FILE")
    return _STEPS.get(ground or "") or [keep, *[more] * worth_more_labels(metrics)]


def old_and_new(metrics: Metrics) -> Rows:
    """Return a table of the old and new model's figures, with a row for each figure that either has."""
    rows = [
        [starred(heading, name, metrics), *(figure(metrics.get(of + name), spec, UNDEFINED) for of in ("anchor_", ""))]
        for name, (heading, spec) in FIGURES.items()
    ]
    rows = [row for row in rows if set(row[1:]) != {UNDEFINED}]
    return [["", "old", "new"], *rows] if rows else []


def about_undefined(metrics: Metrics) -> list[str]:
    """Say why one of the two models lacks a figure of `old_and_new`."""
    missing = {name for name in FIGURES if (metrics.get(name) is None) != (metrics.get("anchor_" + name) is None)}
    return [
        *[f"Precision is {UNDEFINED} for a model that flags no row with a label."] * ("precision" in missing),
        *[f"A figure of probabilities is {UNDEFINED} for a model that gives none."] * bool(missing - {"precision"}),
    ]


def changes(metrics: Metrics) -> Rows:
    """Return a table of the figures that describe the two models together, such as churn and wins for each loss."""

    def within(heading: str, name: str, spec: str) -> list[str]:
        value, low, high = (metrics[name + suffix] for suffix in ("", "_low", "_high"))
        if name == "wlr" and metrics["wins"] and not metrics["losses"]:
            value = high = math.inf
        interval = f"{figure(low, spec)} to {figure(high, spec)}"
        return [starred(heading, name, metrics), figure(value, spec), f"95% range: {interval}"]

    rows = [within("churn", "churn", ".2%")]
    if metrics["labelled_rows"]:
        rates = {
            "negative_flip_rate": "rows that turn from right to wrong",
            "btc": "right predictions that stay right",
            "bec": "wrong predictions that stay wrong",
        }
        rows += [within("wins for each loss", "wlr", ".2f"), ["rows with a label", f"{metrics['labelled_rows']:,}", ""]]
        rows += [[starred(heading, name, metrics), figure(metrics[name], ".2%"), ""] for name, heading in rates.items()]
    return [["", "", ""], *(row for row in rows if row[1] != "-")]


def directions(flips: Sequence[Mapping[str, Any]], metrics: Metrics) -> Rows:
    counts = ["rows", *["wins", "losses"] * bool(metrics["labelled_rows"])]
    header = ["from", "to", "rows", *(starred(name, name, metrics) for name in counts[1:])]
    return [header, *([flip["from"], flip["to"], *(f"{flip[name]:,}" for name in counts)] for flip in flips)]


def classes(by_class: Sequence[Mapping[str, Any]], metrics: Metrics) -> Rows:
    columns = {"flips_out": ("changed from it", ","), "flips_in": ("changed to it", ",")}
    if metrics["labelled_rows"]:
        recalls = {"anchor_recall": "old recall", "recall": "new recall"}
        labelled = {name: (starred(heading, name, metrics), ".1%") for name, heading in recalls.items()}
        columns = {"rows": ("labelled", ","), **labelled, **columns}
    rows = [[c["class"], *(figure(c[name], spec, UNDEFINED) for name, (_, spec) in columns.items())] for c in by_class]
    return [["class", *(heading for heading, _ in columns.values())], *rows]

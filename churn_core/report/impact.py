"""Who is affected by a new model, and why, as sections and as sentences. `--help` imports this, so no NumPy here."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any

from churn_core.errors import listed
from churn_core.report.figures import UNDEFINED, figure
from churn_core.report.section import Section, cut_short
from churn_core.report.summary import Metrics

Impact = Mapping[str, Any]
Rows = list[list[str]]

SHOWN_FEATURES, SHOWN_SEGMENTS = 100, 60
FEW_ROWS = 30
FOUR_FIFTHS = 0.8
SOME_SHIFT, LARGE_SHIFT = 0.1, 0.25  # the usual marks for a population stability index
_GROUPS = ("newly_approved", "newly_declined", "still_approved", "still_declined")
_ALL_ELSE = ' "all else" is the rest of the change: the other features, the intercept and any calibration.'


def _share(value: float | None, spec: str = ".1%") -> str:
    return figure(value, spec, UNDEFINED)


def impact_lines(impact: Impact | None, metrics: Metrics) -> list[str]:
    """Return the main findings, a sentence each."""
    impact, get, lines = impact or {}, metrics.get, []
    if get("grade_churn") is not None:
        plain = "" if get("plain_grade_churn") is None else f" (under a plain retrain, {get('plain_grade_churn'):.2%})"
        lines.append(
            f"{get('grade_churn'):.2%} of the rows change their grade{plain}: {get('grade_churn_by_one'):.2%} by one "
            f"grade, and {get('grade_churn_by_more'):.2%} by more."
        )
    if swaps := impact.get("swap_set"):
        approved, declined = (_group_in_words(swaps[name]) for name in _GROUPS[:2])
        lines.append(f"Newly approved (no longer flagged): {approved}. Newly declined (now flagged): {declined}.")
    if (tested := impact.get("tested_swap_set")) and any(tested[name]["labelled_rows"] for name in _GROUPS[:2]):
        approved, declined = (_group_in_words(tested[name]) for name in _GROUPS[:2])
        lines.append(f"Before the refit, newly approved: {approved}; newly declined: {declined}.")
    explanation = impact.get("explanation", {})
    if causes := _by_share_of_flips(explanation.get("features", ()))[:3]:
        named = ", ".join(f'"{each["feature"]}" ({each["share_of_flips"]:.0%})' for each in causes)
        both = ", with both models at the new cut-off" * ("at_new_cutoff" in explanation)
        lines.append(f"The features that account most for the flips{both}: {named}.")
    if (reasons := explanation.get("first_reasons")) and reasons["rows"]:
        lines.append(_reasons_in_words(reasons))
    if moved := [
        each["feature"] for each in impact.get("stability", {}).get("features", ()) if each["psi"] > LARGE_SHIFT
    ]:
        lines.append(f"The rows differ much from the training rows (PSI over {LARGE_SHIFT}) in {listed(moved, 5)}.")
    return lines


def _group_in_words(group: Mapping[str, Any]) -> str:
    bad = "" if group["bad_rate"] is None else f", with a bad rate of {group['bad_rate']:.1%}"
    return f"{group['rows']:,} row{'s' * (group['rows'] != 1)}{bad}"


def _by_share_of_flips(features: Sequence[Mapping[str, Any]]) -> list[Mapping[str, Any]]:
    return sorted((each for each in features if each.get("share_of_flips")), key=lambda each: -each["share_of_flips"])


def _reasons_in_words(reasons: Mapping[str, Any]) -> str:
    rows, everyone, changed = reasons["rows"], reasons["declined_rows"], reasons["changed"]
    which = f"the {rows:,}" if rows == everyone else f"a sample of {rows:,} of the {everyone:,}"
    return f"Of {which} rows that both models decline, {changed:,} ({changed / rows:.1%}) get another first reason."


def who_sections(impact: Impact | None, metrics: Metrics, positive: str | None) -> list[Section]:
    """Return the sections on the swap set, the segments and the grades."""
    impact = impact or {}
    sections = [_swap_set(impact, positive)] if "swap_set" in impact else []
    sections += [_segments(each) for each in impact.get("segments", ())]
    return sections + list(_grades(impact["grades"], metrics, positive) if "grades" in impact else ())


def why_sections(impact: Impact | None, metrics: Metrics, key: str) -> list[Section]:
    """Return the sections on the features, the reasons and the population. `key` heads a column of ids."""
    impact, sections = impact or {}, list[Section]()
    if why := impact.get("explanation", {}).get("unavailable"):
        sections.append(Section("Which features matter", f"This is not shown, since {why}."))
    elif explanation := impact.get("explanation"):
        moves = _moves(explanation, key, two_classes="swap_set" in impact)
        sections += [*moves, _importance(explanation), *_first_reasons(explanation)]
    return sections + ([_stability(impact["stability"], metrics)] if "stability" in impact else [])


def _swap_table(swaps: Mapping[str, Any]) -> Rows:
    columns = {"rows": ("rows", ",")}
    groups = [swaps[name] for name in _GROUPS]
    if any(0 < group["labelled_rows"] < group["rows"] for group in groups):
        columns["labelled_rows"] = ("with a label", ",")
    columns |= {
        "bad_rate": ("bad rate", ".1%"),
        "weight": ("weight", ",.6g"),
        "weighted_bad_rate": ("by weight", ".1%"),
    }
    known = {name: each for name, each in columns.items() if any(group.get(name) is not None for group in groups)}
    rows = [
        [name.replace("_", " "), *(_number(swaps[name][field], spec) for field, (_, spec) in known.items())]
        for name in _GROUPS
    ]
    return [["", *(heading for heading, _ in known.values())], *rows]


def _number(value: float | None, spec: str) -> str:
    """Write a large weight, such as a sum of exposures, in full and not with an exponent."""
    return _share(value, ",.0f" if spec.endswith("g") and (value or 0) >= 1e5 else spec)


def _swap_set(impact: Impact, positive: str | None) -> Section:
    text, tested = (
        f'A row counts as declined if it is flagged as "{positive}", and as approved otherwise.',
        impact.get("tested_swap_set"),
    )
    if any(group["labelled_rows"] for group in (tested or impact["swap_set"]).values()):
        text += (
            f' The bad rate is the share of a group\'s labelled rows that truly are "{positive}". In a change for the '
            "better, it is higher among the newly declined than among the newly approved."
        )
    if tested:
        tables = [("The refit, which ships", _swap_table(impact["swap_set"])), ("As tested", _swap_table(tested))]
        remark = "The refit has learned these rows' labels, so bad rates are given only for the model that was tested."
        return Section("Who is affected: the swap set", text, tables=tables, remarks=[remark])
    return Section("Who is affected: the swap set", text, _swap_table(impact["swap_set"]))


def _ratio(value: float | None) -> str:
    """Format a ratio of approval rates, so that one under four fifths is not rounded up to it.

    >>> _ratio(0.7849), _ratio(0.7996), _ratio(0.8)
    ('0.78', '0.799', '0.80')
    """
    if value is not None and value < FOUR_FIFTHS <= round(value, 2):
        return f"{math.floor(value * 1000) / 1000:.3f}"
    return _share(value, ".2f")


def _segments(segments: Mapping[str, Any]) -> Section:
    values = segments["values"]
    shown = sorted(values, key=lambda each: (each["rows"] < FEW_ROWS, each["approval_rate"]))[:SHOWN_SEGMENTS]
    rows = [
        [
            each["value"],
            f"{each['rows']:,}",
            *(_share(each[name]) for name in ("anchor_approval_rate", "approval_rate")),
            *(_ratio(each[name]) for name in ("anchor_ratio", "ratio")),
        ]
        for each in shown
    ]
    judged = (each for each in values if each["rows"] >= FEW_ROWS and each["ratio"] is not None)
    low = [each["value"] for each in judged if each["ratio"] < FOUR_FIFTHS]
    remarks = [f"The new ratio is under {FOUR_FIFTHS}, a common mark for a closer look, for {listed(low)}."] * bool(low)
    if any(each["rows"] < FEW_ROWS for each in shown):
        remarks.append(f"A segment of under {FEW_ROWS} rows can have any rate by chance, and never counts as the best.")
    smallest = [f"Only the {len(values):,} largest segments were ranked."] * (segments["count"] > len(values))
    header = [segments["column"], "rows", "old approval rate", "new approval rate", "old ratio", "new ratio"]
    return Section(
        f"Approval rates by {segments['column']}",
        "The ratio is a segment's approval rate over that of the best-treated segment, under the same model.",
        [header, *rows],
        remarks=[*remarks, *cut_short(len(shown), segments["count"], "{} segments with the lowest rates"), *smallest],
        verbatim=True,
    )


def _matrix(counts: Sequence[Sequence[int]]) -> Rows:
    grades = [str(number + 1) for number in range(len(counts))]
    rows = (
        [f"from {grade}", *(f"{n:,}" if n else "·" for n in row)] for grade, row in zip(grades, counts, strict=True)
    )
    return [["", *(f"to {grade}" for grade in grades)], *rows]


def _grades(grades: Mapping[str, Any], metrics: Metrics, positive: str | None) -> Iterator[Section]:
    models = {"": "New model", "plain_": "Plain retrain"}
    if matrices := [
        (title, _matrix(grades[of + "migration"])) for of, title in models.items() if of + "migration" in grades
    ]:
        moves = [
            f"{title}: {metrics[of + 'grade_churn']:.2%} of the rows change their grade, "
            f"{metrics[of + 'grade_churn_by_one']:.2%} by one and {metrics[of + 'grade_churn_by_more']:.2%} by more."
            for of, title in models.items()
            if of + "migration" in grades
        ]
        text = (
            "Each cell counts the rows that go from the old model's grade to the new one's. Grade 1 is the lowest risk."
        )
        yield Section("Migration between grades", text, tables=matrices, remarks=moves)
    bands = [f"{100 * low:g}% to {100 * high:g}%" for low, high in pairwise([0, *grades["edges"], 1])]
    sides = (
        {"old ": grades["anchor_rates"], "new ": grades["rates"]} if "anchor_rates" in grades else {"": grades["rates"]}
    )
    fields = {"rows": ("rows", ","), "predicted_rate": ("predicted", ".2%")}
    if labelled := any(each["labelled_rows"] for each in grades["rates"]):
        fields["observed_rate"] = ("observed", ".2%")
    columns = [
        (side + heading, own, name, spec) for side, own in sides.items() for name, (heading, spec) in fields.items()
    ]
    rows = [
        [str(place + 1), band, *(_share(own[place][name], spec) for _, own, name, spec in columns)]
        for place, band in enumerate(bands)
    ]
    text = f'Predicted is the mean probability of "{positive}" in a grade'
    text += ", and observed the share that came true, both on the rows with a label." if labelled else "."
    text += " Rates are weighted by --weight, and the numbers of rows are not." * bool(grades.get("weighted"))
    text += " The new model is the one that was tested, before its refit." * bool(metrics.get("refit_rows"))
    header = ["grade", "probability", *(column[0] for column in columns)]
    yield Section("Each grade's rate", text, [header, *rows], left=2)


def _importance(explanation: Mapping[str, Any]) -> Section:
    features, compared = explanation["features"], "flipped_rows" in explanation
    causes = _by_share_of_flips(features)
    shown = [*causes, *(each for each in features if not each.get("share_of_flips"))][:SHOWN_FEATURES]
    columns = {"anchor_importance": ("old importance", ".1%")} if compared else {}
    columns |= {"importance": ("new " * compared + "importance", ".1%")}
    if causes:
        columns |= {"share_of_flips": ("share of the flips", ".1%"), "main_cause_of": ("main cause of", ",")}
    rows = [
        [each["feature"], *(figure(each[name], spec, "not read") for name, (_, spec) in columns.items())]
        for each in shown
    ]
    source = (
        "their contributions (SHAP values)"
        if explanation["method"] == "contributions"
        else "permutation: how far a row's score moves when that value is taken from another row"
    )
    text = (
        f"Importance is a feature's share of what moves the scores of {explanation['rows']:,} of the rows, measured by "
        f"{source}."
    )
    if causes:
        flips = explanation["flipped_rows"]
        text += (
            " A feature accounts for a flip as far as its part in the score moved the way that the row flipped, and "
            f"the one that moved furthest is its main cause. That is measured on {flips:,} flip{'s' * (flips != 1)}."
        )
        text += " Flips that come only from the new cut-off are left out." * ("at_new_cutoff" in explanation)
    header = ["feature", *(heading for heading, _ in columns.values())]
    title = "Which features matter" + ", and which account for the flips" * bool(causes)
    return Section(
        title, text, [header, *rows], remarks=cut_short(len(shown), len(features), "first {} features"), verbatim=True
    )


def _causes(example: Mapping[str, Any], two_classes: bool) -> str:
    """List an example's largest moves. With two classes, add the rest of the change, which may outweigh them."""
    moves = [(move["feature"], move["change"]) for move in example["moves"]]
    old, new = example["anchor_probability"], example["probability"]
    if two_classes and all(each is not None and 0 < each < 1 for each in (old, new)):
        total = math.log(new / (1 - new)) - math.log(old / (1 - old))
        moves.append(("all else", total - sum(change for _, change in moves)))
    return ", ".join(f"{name} {change:+z.3f}" for name, change in moves)


def _moves(explanation: Mapping[str, Any], key: str, two_classes: bool) -> Iterator[Section]:
    rows = [
        [
            each["id"],
            each["class"],
            " to ".join(_share(each[name], ".4f") for name in ("anchor_probability", "probability")),
            _causes(each, two_classes),
        ]
        for each in explanation.get("examples", ())
    ]
    if rows:
        text = "For each example: the features whose part in its log-odds changed most. A plus raises the probability."
        text += _ALL_ELSE * two_classes
        header = [key, "probability of", "old to new", "what moved it"]
        yield Section("What moved the examples' scores", text, [header, *rows], left=4, verbatim=True)


def _first_reasons(explanation: Mapping[str, Any]) -> Iterator[Section]:
    if not ((reasons := explanation.get("first_reasons")) and reasons["rows"]):
        return
    text = f"A row's first reason is the feature that pushes it most toward a decline. {_reasons_in_words(reasons)}"
    text += " These reasons come from permutation, and may differ from those that are served." * (
        explanation["method"] == "permutation"
    )
    rows = [[each["from"] or "(none)", each["to"] or "(none)", f"{each['rows']:,}"] for each in reasons["changes"]]
    rest = reasons["changed"] - sum(each["rows"] for each in reasons["changes"])
    table = [["old first reason", "new first reason", "rows"], *rows] if rows else []
    remarks = [f"These are the commonest changes. Rows with a rarer one: {rest:,}."] * bool(rest)
    yield Section("Reasons for declines", text, table, left=2, remarks=remarks, verbatim=True)


def _stability(stability: Mapping[str, Any], metrics: Metrics) -> Section:
    def row(name: str, psi: float) -> list[str]:
        return [name, "large" if psi > LARGE_SHIFT else "some" if psi > SOME_SHIFT else "little", f"{psi:.3f}"]

    features = stability["features"]
    model = stability.get("score_model")
    rows = [row(f"(the {model} model's score)", stability["score"])] if model else []
    rows += [row(each["feature"], each["psi"]) for each in features[:SHOWN_FEATURES]]
    text = (
        "The population stability index (PSI) compares the rows that were scored here with "
        f"{stability['reference_rows']:,} rows that the {stability.get('model', 'new')} model was trained on. Up to "
        f"{SOME_SHIFT} is usually read as little shift, and over {LARGE_SHIFT} as a large one. On a few hundred rows, "
        "chance alone can give some."
    )
    remarks = cut_short(SHOWN_FEATURES, len(features), "{} features that moved most")
    if model:
        remarks.append(
            f"The score is compared with that model's scores on the {stability['score_rows']:,} rows that tested it "
            "when it was trained, before any refit."
        )
    if (between := metrics.get("score_psi")) is not None:
        remarks.append(
            f"On these same rows, the PSI of the new model's scores against the old model's is {between:.3f}."
        )
    return Section("Population stability", text, [["", "shift", "PSI"], *rows], left=2, remarks=remarks, verbatim=True)

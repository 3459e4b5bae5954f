"""`churn_core.compare`: the churn between two sets of predictions, from files of any size or from memory."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

from churn_core.config import PolicyOptions
from churn_core.errors import InputError
from churn_core.evidence.predictions import compare_streams
from churn_core.evidence.sources import Source, aligned
from churn_core.findings import Finding, note
from churn_core.report.comparison_result import ComparisonResult
from churn_core.settings_file import load_settings
from churn_core.tables.roles import LabelOptions


def compare(
    old: Any,
    new: Any,
    labels: Any = None,
    *,
    id: str | None = None,
    target: str | None = None,
    column: str = "prediction",
    group: str | None = None,
    options: LabelOptions | None = None,
    weight: str | None = None,
    threshold: float | None = None,
    flag_rate: float | None = None,
    positive: Any = None,
    metric: str | None = None,
    accept_one_sided: bool = False,
    grades: Sequence[float] | str | None = None,
) -> ComparisonResult:
    """Measure churn between two models' predictions and, where there are labels, whether it is a gain.

    Parameters
    ----------
    old, new : path, DataFrame or array-like
        Classes, or probabilities of the positive one. A table has them in `column`, or in its only column besides
        the id. It may also have a column probability_CLASS for each class.
    labels : path, DataFrame or array-like, optional
        True classes, in `target` for a table. They may be partial.
    target, column : str, optional
        The column of `labels` that has the classes, and that of `old` and `new` that has the predictions.
    id : str, optional
        The column to join on. The default is "id" if all tables have one, and else the order of the rows.
        pandas objects that have the same index in another order are matched by it, unless an input has the
        default index, or none. A note says which happened.
    group : str, optional
        A column of `labels` whose rows are not independent: each group then casts one vote in the test.
    options : LabelOptions, optional
        How to read the files.
    weight : str, optional
        A column of `labels` with row weights.
    threshold, flag_rate : float, optional
        Flag a row from this probability up, or this share of each model's rows. The default is 0.5.
    positive : label, optional
        The flagged class. The default is 1, true or yes, and else the rarer one.
    metric : {"accuracy", "balanced-accuracy", "cost", "log-loss", "auc"}, optional
        What the test is of. The default is cost if there is a cut-off, and else accuracy.
    accept_one_sided : bool, optional
        Let the test decide although the labels cover only some directions of flip.
    grades : list of float, optional
        The upper edges of the risk grades. The result then has the migration between them.

    Returns
    -------
    ComparisonResult
        What the default gate would say. `metrics` holds the figures, and `to_dict()` everything.

    Raises
    ------
    InputError
        If a table cannot be read, the rows cannot be matched, or the metric needs probabilities that are not there.

    Examples
    --------
    >>> result = compare(["a", "a", "b", "b"], ["a", "b", "b", "a"], ["a", "b", "b", None])
    >>> result.metrics["churn"], result.metrics["wins"], result.metrics["losses"]
    (0.5, 1, 0)
    """
    options = options or LabelOptions()
    notes: list[Finding] = []
    cutoff = {"threshold": threshold, "flag_rate": flag_rate, "positive": positive}
    policy = load_settings(PolicyOptions, None, metric=metric, grades=grades, **cutoff)
    if labels is None and (target or group or weight):
        raise InputError(
            "--target, --group and --weight name columns of the labels.", "Pass the file that has them with --labels."
        )
    given = aligned({"old": old, "new": new} | ({} if labels is None else {"label": labels}), id or "id", notes)
    scores = bool(threshold or flag_rate or policy.grades or policy.metric in ("auc", "log-loss"))
    opened = [
        Source(data, role, id or "id", target, options, notes, {"group": group, "weight": weight})
        if role == "label"
        else Source(data, role, id or "id", column, options, notes, expects_scores=scores)
        for role, data in given.items()
    ]
    if id is None and all("id" in source.head for source in opened):
        id = "id"
        notes.append(note("joined-on-id"))
    elif id is None and isinstance(old, str | PathLike):
        notes.append(note("joined-by-order"))
    streams = {source.title: source.stream(id) for source in opened}
    verdict = compare_streams(streams, id, options, notes, policy, accept_one_sided=accept_one_sided)
    return ComparisonResult.of(verdict)

"""The Python functions' keywords, for editors. `scripts/python_keywords.py` writes this."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias, TypedDict

import pandas as pd

Table: TypeAlias = pd.DataFrame | str | PathLike[str]
Repeatable: TypeAlias = str | float | Sequence[Any] | Mapping[Any, Any]


class TrainKeywords(TypedDict, total=False):
    query: str | None
    query_timeout: str | None
    sep: str | None
    encoding: str | None
    decimal: str | None
    date_format: str | None
    skip_rows: int | None
    sheet: str | None
    names: Repeatable | None
    na: Repeatable | None
    text: Repeatable | None
    number: Repeatable | None
    date: Repeatable | None
    label_map: Repeatable | None
    exact_labels: bool | None
    target: str | None
    id: str | None
    group: str | None
    time: str | None
    weight: str | None
    window: str | None
    mature_after: Any
    add: Repeatable | None
    drop: Repeatable | None
    keep: Repeatable | None
    promote: Literal["better", "not-worse", "unless-worse", "always", "never"] | None
    margin: float | None
    max_churn: float | None
    max_grade_churn: float | None
    segment: Repeatable | None
    max_segment_churn: float | None
    max_flip: Repeatable | None
    min_recall: Repeatable | None
    must_not_flip: Table | None
    learner: Any
    param: Repeatable | None
    alpha: float | None
    epsilon: float | None
    band: float | None
    seed: int | None
    workers: int | None
    threshold: float | None
    flag_rate: float | None
    positive: Any
    metric: Literal["accuracy", "balanced-accuracy", "cost", "log-loss", "auc"] | None
    grades: Any
    rename: Repeatable | None
    operator: str | None
    max_loss: float | None
    chains: int | None
    steps: int | Literal["auto"] | None
    ship: Literal["consensus", "first"] | None
    keep_rows: float | None
    drop_features: str | None
    eval: Table | None
    eval_query: str | None
    holdout: float | None
    refit: bool | None
    accept_one_sided: bool | None
    model: str | None
    anchor_scores: Table | None
    relaunch: bool | None
    rebuild: bool | None
    dask_address: str | None
    sample_rows: int | None
    require_approval: bool | None
    force: bool | None
    config: str | PathLike[str] | None


class AdoptKeywords(TypedDict, total=False):
    query: str | None
    query_timeout: str | None
    sep: str | None
    encoding: str | None
    decimal: str | None
    date_format: str | None
    skip_rows: int | None
    sheet: str | None
    names: Repeatable | None
    na: Repeatable | None
    text: Repeatable | None
    number: Repeatable | None
    date: Repeatable | None
    threshold: float | None
    flag_rate: float | None
    positive: Any
    metric: Literal["accuracy", "balanced-accuracy", "cost", "log-loss", "auc"] | None
    grades: Any
    model: str | None
    columns: Repeatable | None
    classes: Repeatable | None
    weight: str | None
    data: Table | None
    expected: str | None
    trained_on: Table | None
    trained_until: Any
    id: str | None
    time: str | None
    config: str | PathLike[str] | None


class BacktestKeywords(TypedDict, total=False):
    query: str | None
    query_timeout: str | None
    sep: str | None
    encoding: str | None
    decimal: str | None
    date_format: str | None
    skip_rows: int | None
    sheet: str | None
    names: Repeatable | None
    na: Repeatable | None
    text: Repeatable | None
    number: Repeatable | None
    date: Repeatable | None
    label_map: Repeatable | None
    exact_labels: bool | None
    target: str | None
    id: str | None
    group: str | None
    time: str | None
    weight: str | None
    window: str | None
    mature_after: Any
    add: Repeatable | None
    drop: Repeatable | None
    keep: Repeatable | None
    promote: Literal["better", "not-worse", "unless-worse", "always", "never"] | None
    margin: float | None
    max_churn: float | None
    max_grade_churn: float | None
    segment: Repeatable | None
    max_segment_churn: float | None
    max_flip: Repeatable | None
    min_recall: Repeatable | None
    must_not_flip: Table | None
    learner: Any
    param: Repeatable | None
    alpha: float | None
    epsilon: float | None
    band: float | None
    seed: int | None
    workers: int | None
    threshold: float | None
    flag_rate: float | None
    positive: Any
    metric: Literal["accuracy", "balanced-accuracy", "cost", "log-loss", "auc"] | None
    grades: Any
    rename: Repeatable | None
    operator: str | None
    max_loss: float | None
    chains: int | None
    steps: int | Literal["auto"] | None
    ship: Literal["consensus", "first"] | None
    keep_rows: float | None
    drop_features: str | None
    eval: Table | None
    eval_query: str | None
    holdout: float | None
    refit: bool | None
    accept_one_sided: bool | None
    model: str | None
    operators: Repeatable | None
    gates: Repeatable | None
    periods: int | None
    history: int | None
    tolerance: float | None
    report: str | None
    config: str | PathLike[str] | None


class ReviewKeywords(TypedDict, total=False):
    query: str | None
    query_timeout: str | None
    sep: str | None
    encoding: str | None
    decimal: str | None
    date_format: str | None
    skip_rows: int | None
    sheet: str | None
    names: Repeatable | None
    na: Repeatable | None
    text: Repeatable | None
    number: Repeatable | None
    date: Repeatable | None
    label_map: Repeatable | None
    exact_labels: bool | None
    model: str | None
    close: bool | None
    accept_one_sided: bool | None
    config: str | PathLike[str] | None

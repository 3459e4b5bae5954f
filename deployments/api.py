"""The commands as Python functions, which `churn_core` exports.

Keywords are the command's flags, with _ for -, and `config` names a TOML file of them. A table is a DataFrame, a path
or a URL.
"""

import sys
from numbers import Integral
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import pandas as pd

from churn_core.config import (
    AdoptSettings,
    BacktestSettings,
    ReviewSettings,
    TrainSettings,
    check_model_name,
)
from churn_core.deployments.arguments import ROLES, settings_from
from churn_core.deployments.backtesting import Backtest, run_backtest
from churn_core.deployments.in_process import flows_in_process, isolated_call
from churn_core.deployments.loaded import LoadedVersion
from churn_core.deployments.messages import report_path
from churn_core.errors import InputError
from churn_core.outcome import Outcome
from churn_core.progress import progress

Table: TypeAlias = pd.DataFrame | str | PathLike[str]


def train(data: Table | None = None, **settings: Any) -> Outcome:
    """Launch a model, or retrain it anchored on its champion, as `dechurn train` does.

    `learner` may be an estimator, of which an unfitted copy is trained and stored for later retrains.

    >>> train(frame, target="label", model="risk", learner=LGBMClassifier(), threshold=0.15)  # doctest: +SKIP
    """
    given = {"data": data, **settings}
    with isolated_call(), settings_from(TrainSettings, given, _roles) as chosen, flows_in_process("train") as flows:
        return flows.train(chosen)


def adopt(source: Any, **settings: Any) -> Outcome:
    """Make a fitted model the champion, as `dechurn adopt` does. `source` is the model itself, its file or its URI.

    >>> adopt(fitted, model="risk", threshold=0.15, data=sample)  # doctest: +SKIP
    """
    given, roles = {"source": source, **settings}, lambda chosen: list(filter(None, [chosen.id]))
    with isolated_call(), settings_from(AdoptSettings, given, roles) as chosen, flows_in_process("manage") as flows:
        return flows.adopt(chosen)


def backtest(data: Table | None = None, **settings: Any) -> Backtest:
    """Replay `train` on a table's past, as `dechurn backtest` does. It registers nothing."""
    with isolated_call(), settings_from(BacktestSettings, {"data": data, **settings}, _roles) as chosen:
        report = report_path(chosen.report)
        with flows_in_process("backtest") as flows:
            return run_backtest(flows, chosen, report)


def diffs(model: str, size: int | None = 100, *, fixed: bool = False) -> pd.DataFrame:
    """The sheet of `dechurn diffs`: rows of the pending trial, with an empty label column to fill in for `review`."""
    if size is not None and not (isinstance(size, Integral) and size >= 1):
        raise InputError(f"size is {size!r}.", "Ask for at least one row, or None for all.")
    with isolated_call(), TemporaryDirectory(prefix="dechurn-") as scratch:
        from churn_core.registry.diff_export import export_diffs

        sheet = Path(scratch, "sheet.parquet")
        about = export_diffs(check_model_name(model), int(size or sys.maxsize), sheet, fixed, for_people=False)
        progress().say(about["power"])
        return pd.read_parquet(sheet).astype({about["target"]: object}, errors="ignore")


def review(labels: Table | None = None, **settings: Any) -> Outcome:
    """Add labels by id to the pending trial, and decide it if they suffice, as `dechurn review` does."""
    with isolated_call(), settings_from(ReviewSettings, {"file": labels, **settings}, lambda _: None) as chosen:
        if not (chosen.file or chosen.close or chosen.accept_one_sided):
            raise InputError("There are no labels.", "Pass a table of them, or close=True to decide on those so far.")
        with flows_in_process("review") as flows:
            return flows.review(chosen)


def rollback(model: str, to: int | None = None, reason: str | None = None) -> Outcome:
    """Restore a version, by default the one before the champion."""
    with isolated_call(), flows_in_process("manage") as flows:
        return flows.rollback(check_model_name(model), _number(to), reason)


def promote(model: str, run: str | None = None, version: int | None = None, reason: str | None = None) -> Outcome:
    """Override the gate: promote a version, a run's candidate, or by default the latest candidate."""
    with isolated_call(), flows_in_process("manage") as flows:
        return flows.promote(check_model_name(model), run, _number(version), reason)


def load(model: str, version: int | None = None) -> LoadedVersion:
    """The champion, or another version, with `predict`, `predict_proba` and `classes_`."""
    with isolated_call():
        from churn_core.registry.connection import open_store
        from churn_core.registry.loading import load_version
        from churn_core.registry.registered_model import Registry

        with open_store() as store:
            found = load_version(Registry(store, check_model_name(model)), _number(version))
    return LoadedVersion(found.name, found.version, found.model)


def _number(version: object) -> int | None:
    """MLflow's client gives a version as text."""
    if version is not None and not str(version).isdecimal():
        raise InputError(f"{version!r} is no version.", "Pass its number, such as 2.")
    return None if version is None else int(str(version))


def _roles(settings: TrainSettings | BacktestSettings) -> list[str]:
    """The columns that have a role in this run, or in the champion."""
    from churn_core.tasks.studies import find_inheritance

    champion = find_inheritance(settings.model)[0]
    holders = [settings, *([champion.card] if champion else [])]
    named = [getattr(holder, role) for holder in holders for role in ROLES]
    named += [*settings.named_features, *settings.segment, *(pair.partition("=")[2] for pair in settings.rename)]
    return [*filter(None, named), *(champion.model.columns if champion else ())]

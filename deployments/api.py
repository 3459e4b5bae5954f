"""The commands as Python functions, which `churn_core` exports.

Keywords are the command's flags, with _ for -, and `config` names a TOML file of them. A table is a DataFrame, a path
or a URL.
"""

import sys
from numbers import Integral
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from churn_core.config import (
    AdoptSettings,
    BacktestSettings,
    ExportSettings,
    ReviewSettings,
    TrainSettings,
    check_model_name,
    check_version,
)
from churn_core.deployments.arguments import ROLES, settings_from
from churn_core.deployments.backtesting import Backtest, run_backtest
from churn_core.deployments.in_process import flows_in_process, isolated_call
from churn_core.deployments.keywords import AdoptKeywords, BacktestKeywords, ReviewKeywords, Table, TrainKeywords
from churn_core.deployments.loaded import LoadedVersion
from churn_core.deployments.messages import report_path
from churn_core.deployments.signatures import with_keywords_of
from churn_core.errors import InputError
from churn_core.outcome import Outcome
from churn_core.progress import progress

if TYPE_CHECKING:
    from churn_core.exports.writing import Export


@with_keywords_of(TrainSettings, "data")
def train(data: Table | None = None, **settings: Unpack[TrainKeywords]) -> Outcome:
    """Train the next version of a model and decide whether to promote it, as `dechurn train` does.

    If the model has no version yet, this launches version 1. Otherwise it retrains, keeping the predictions close to
    those of the champion, which is the version in use.

    Parameters
    ----------
    data : DataFrame, path or URL, optional
        The training table. It may be left out if `config` names it.
    **settings
        The command's flags, with _ for -. A launch needs `model` and `target`. A retrain inherits the champion's
        target, features, learner and cut-off. `learner` may be an estimator, of which an unfitted copy is trained
        and stored for later retrains.

    Returns
    -------
    Outcome
        The decision, with its reason and figures. A candidate that is not promoted raises no error.

    Raises
    ------
    InputError
        If the table or a setting cannot be used. Nothing is registered.
    DechurnError
        If a server cannot be reached, or a stored version cannot be loaded.

    Examples
    --------
    >>> import churn_core
    >>> from sklearn.datasets import load_breast_cancer
    >>> frame = load_breast_cancer(as_frame=True).frame
    >>> first = churn_core.train(frame[:300], target="target", model="tumours", chains=0)
    >>> first.decision, first.version
    ('launched', 1)
    >>> second = churn_core.train(frame, model="tumours", promote="always")
    >>> second.version, second.metrics["churn"] < 0.1
    (2, True)
    """
    given = {"data": data, **settings}
    with isolated_call(), settings_from(TrainSettings, given, _roles) as chosen, flows_in_process("train") as flows:
        return flows.train(chosen)


@with_keywords_of(AdoptSettings, "source")
def adopt(source: Any, **settings: Unpack[AdoptKeywords]) -> Outcome:
    """Make a fitted model the champion, as `dechurn adopt` does.

    Parameters
    ----------
    source : fitted model, path or MLflow URI
        The model. Loading a file runs the code in it.
    **settings
        The command's flags, with _ for -. It needs `model`. With sample rows in `data`, the stored copy is checked
        against the model itself. `trained_on` gives its training rows, so that it is never evaluated on them.

    Returns
    -------
    Outcome
        With the decision "adopted", and the new version's number.

    Raises
    ------
    InputError
        If the model cannot be loaded, or its stored copy would predict otherwise.
    DechurnError
        If a server cannot be reached, or a stored version cannot be loaded.

    Examples
    --------
    >>> import churn_core
    >>> from sklearn.datasets import load_breast_cancer
    >>> frame = load_breast_cancer(as_frame=True).frame
    >>> from sklearn.naive_bayes import GaussianNB
    >>> fitted = GaussianNB().fit(frame.drop(columns="target"), frame["target"])
    >>> churn_core.adopt(fitted, model="own", threshold=0.15, data=frame, trained_on=frame).decision
    'adopted'
    """
    given, roles = {"source": source, **settings}, lambda chosen: list(filter(None, [chosen.id]))
    with isolated_call(), settings_from(AdoptSettings, given, roles) as chosen, flows_in_process("manage") as flows:
        return flows.adopt(chosen)


@with_keywords_of(BacktestSettings, "data")
def backtest(data: Table | None = None, **settings: Unpack[BacktestKeywords]) -> Backtest:
    """Replay `train` on a table's past, as `dechurn backtest` does. It registers nothing.

    Parameters
    ----------
    data : DataFrame, path or URL, optional
        The table, oldest rows first unless `time` names a column. It may be left out if `config` names it.
    **settings
        The command's flags, with _ for -. It needs `target`, or a `model` whose settings to inherit.

    Returns
    -------
    Backtest
        A dict with the fields of `dechurn backtest --json`. A notebook shows its report.

    Raises
    ------
    InputError
        If the table or a setting cannot be used, or there are too few rows for the periods.
    DechurnError
        If a server cannot be reached, or a stored version cannot be loaded.

    Examples
    --------
    >>> import churn_core
    >>> import pandas as pd
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(2000, random_state=0)
    >>> frame = pd.DataFrame(X).add_prefix("x").assign(label=y)
    >>> churn_core.backtest(frame, target="label", periods=5, operators="carry")["data_rows"]
    2000
    """
    with isolated_call(), settings_from(BacktestSettings, {"data": data, **settings}, _roles) as chosen:
        report = report_path(chosen.report)
        with flows_in_process("backtest") as flows:
            return run_backtest(flows, chosen, report)


def diffs(model: str, size: int | None = 100, *, fixed: bool = False) -> pd.DataFrame:
    """Draw rows on which the candidate and the champion disagree, to be labelled, as `dechurn diffs` does.

    It needs a pending trial: a candidate whose run ended with the decision "needs-labels".

    Parameters
    ----------
    model : str
        The model's name in the registry.
    size : int or None, default=100
        How many rows to draw. None draws all that have no label.
    fixed : bool, default=False
        Whether to test only once, on exactly this many labels. By default, `review` tests after each batch.

    Returns
    -------
    DataFrame
        The rows in random order, with an empty label column to fill in for `review`.

    Raises
    ------
    InputError
        If no trial is pending, or `size` is below 1.
    DechurnError
        If a server cannot be reached, or a stored version cannot be loaded.

    Examples
    --------
    >>> import churn_core
    >>> from sklearn.datasets import load_breast_cancer
    >>> frame = load_breast_cancer(as_frame=True).frame
    >>> frame = frame.assign(id=frame.index)
    >>> weak = frame.loc[:300, ["id", "mean texture", "target"]]
    >>> first = churn_core.train(weak, target="target", id="id", model="sampled", chains=0)
    >>> pool = frame[301:].drop(columns="target")
    >>> churn_core.train(frame[:301], model="sampled", add="*", eval=pool, operator="none").decision
    'needs-labels'
    >>> sheet = churn_core.diffs("sampled", size=10)
    >>> len(sheet), bool(sheet["target"].isna().all())
    (10, True)
    """
    if size is not None and not (isinstance(size, Integral) and size >= 1):
        raise InputError(f"size is {size!r}.", "Ask for at least one row, or None for all.")
    with isolated_call(), TemporaryDirectory(prefix="dechurn-") as scratch:
        from churn_core.registry.diff_export import export_diffs

        sheet = Path(scratch, "sheet.parquet")
        about = export_diffs(check_model_name(model), int(size or sys.maxsize), sheet, fixed, for_people=False)
        progress().say(about["power"])
        return pd.read_parquet(sheet).astype({about["target"]: object}, errors="ignore")


@with_keywords_of(ReviewSettings, "file")
def review(labels: Table | None = None, **settings: Unpack[ReviewKeywords]) -> Outcome:
    """Give labels to the candidate that waits for them, and decide on it if they suffice, as `dechurn review` does.

    Parameters
    ----------
    labels : DataFrame, path or URL, optional
        A filled-in sheet from `diffs`, or any table of labels by id. It may be left out with `close=True`.
    **settings
        The command's flags, with _ for -. It needs `model`.

    Returns
    -------
    Outcome
        The decision, which is "needs-labels" while the trial stays open.

    Raises
    ------
    InputError
        If no trial is pending, or the labels conflict with earlier ones. Nothing is recorded.
    DechurnError
        If a server cannot be reached, or a stored version cannot be loaded.

    Examples
    --------
    >>> import churn_core
    >>> from sklearn.datasets import load_breast_cancer
    >>> frame = load_breast_cancer(as_frame=True).frame
    >>> frame = frame.assign(id=frame.index)
    >>> weak = frame.loc[:300, ["id", "mean texture", "target"]]
    >>> first = churn_core.train(weak, target="target", id="id", model="reviewed", chains=0)
    >>> pool = frame[301:].drop(columns="target")
    >>> churn_core.train(frame[:301], model="reviewed", add="*", eval=pool, operator="none").decision
    'needs-labels'
    >>> churn_core.review(frame[["id", "target"]], model="reviewed").decision
    'promoted'
    """
    with isolated_call(), settings_from(ReviewSettings, {"file": labels, **settings}, lambda _: None) as chosen:
        if not (chosen.file or chosen.close or chosen.accept_one_sided):
            raise InputError("There are no labels.", "Pass a table of them, or close=True to decide on those so far.")
        with flows_in_process("review") as flows:
            return flows.review(chosen)


def rollback(model: str, to: int | None = None, reason: str | None = None) -> Outcome:
    """Make an earlier version the champion again.

    Parameters
    ----------
    model : str
        The model's name in the registry.
    to : int, optional
        The version to restore. The default is the one that the champion replaced.
    reason : str, optional
        Why, for the record, in at most 2,000 characters.

    Returns
    -------
    Outcome
        With the decision "rolled-back", and the restored version's number.

    Raises
    ------
    InputError
        If there is no such version.
    DechurnError
        If a server cannot be reached, or a stored version cannot be loaded.

    Examples
    --------
    >>> import churn_core
    >>> from sklearn.datasets import load_breast_cancer
    >>> frame = load_breast_cancer(as_frame=True).frame
    >>> first = churn_core.train(frame[:300], target="target", model="restored", chains=0)
    >>> second = churn_core.train(frame, model="restored", promote="always")
    >>> churn_core.rollback("restored", reason="Too many referrals").version
    1
    """
    with isolated_call(), flows_in_process("manage") as flows:
        return flows.rollback(check_model_name(model), _number(to), reason)


def promote(model: str, run: str | None = None, version: int | None = None, reason: str | None = None) -> Outcome:
    """Make a candidate or a version the champion by hand, whatever its test showed.

    Parameters
    ----------
    model : str
        The model's name in the registry.
    run : str, optional
        The id of the run whose candidate to promote, or its first characters. The default is the latest candidate.
    version : int, optional
        A registered version to promote instead.
    reason : str, optional
        Why, for the record, in at most 2,000 characters.

    Returns
    -------
    Outcome
        With the decision "promoted", and the champion's version. A candidate whose run required approval is submitted
        for it, with the decision "awaiting-approval".

    Raises
    ------
    InputError
        If there is no such candidate or version.
    DechurnError
        If a server cannot be reached, or a stored version cannot be loaded.

    Examples
    --------
    >>> import churn_core
    >>> from sklearn.datasets import load_breast_cancer
    >>> frame = load_breast_cancer(as_frame=True).frame
    >>> first = churn_core.train(frame[:300], target="target", model="overridden", chains=0)
    >>> held = churn_core.train(frame, model="overridden", promote="never")
    >>> churn_core.promote("overridden", run=held.run_id, reason="Agreed with the validator").version
    2
    """
    with isolated_call(), flows_in_process("manage") as flows:
        return flows.promote(check_model_name(model), run, _number(version), reason)


def approve(model: str, reason: str | None = None, *, by: str | None = None, run: str | None = None) -> Outcome:
    """Make the candidate that waits for approval the champion, and record who approved it, when and why.

    Parameters
    ----------
    model : str
        The model's name in the registry.
    reason : str, optional
        Why, for the record, in at most 2,000 characters.
    by : str, optional
        The name of the person who approves. The account that makes the call is recorded in any case.
    run : str, optional
        The id of the run whose candidate is meant, or its first characters. If another one waits, nothing is decided.

    Returns
    -------
    Outcome
        With the decision "promoted" ("launched" for a first version), and the champion's version.

    Raises
    ------
    InputError
        If no candidate waits, it is not that of `run`, or the champion has changed since it was trained.
    DechurnError
        If a server cannot be reached, or the candidate cannot be loaded.

    Examples
    --------
    >>> import churn_core
    >>> from sklearn.datasets import load_breast_cancer
    >>> frame = load_breast_cancer(as_frame=True).frame
    >>> first = churn_core.train(frame[:300], target="target", model="validated", chains=0)
    >>> churn_core.train(frame, model="validated", promote="always", require_approval=True).decision
    'awaiting-approval'
    >>> churn_core.approve("validated", reason="Within the limits", by="Model Risk").version
    2
    """
    with isolated_call(), flows_in_process("approval") as flows:
        return flows.approval(check_model_name(model), "approve", by or "", reason or "", run)


def reject(model: str, reason: str | None = None, *, by: str | None = None, run: str | None = None) -> Outcome:
    """Turn down the candidate that waits for approval, and record who did, when and why.

    Parameters
    ----------
    model : str
        The model's name in the registry.
    reason : str, optional
        Why, for the record, in at most 2,000 characters.
    by : str, optional
        The name of the person who rejects it. The account that makes the call is recorded in any case.
    run : str, optional
        The id of the run whose candidate is meant, or its first characters. If another one waits, nothing is decided.

    Returns
    -------
    Outcome
        With the decision "rejected". The champion stays.

    Raises
    ------
    InputError
        If no candidate waits, or it is not that of `run`.
    DechurnError
        If a server cannot be reached.

    Examples
    --------
    >>> import churn_core
    >>> from sklearn.datasets import load_breast_cancer
    >>> frame = load_breast_cancer(as_frame=True).frame
    >>> waits = churn_core.train(frame, target="target", model="declined", chains=0, require_approval=True)
    >>> churn_core.reject("declined", reason="Too few rows").decision
    'rejected'
    """
    with isolated_call(), flows_in_process("approval") as flows:
        return flows.approval(check_model_name(model), "reject", by or "", reason or "", run)


def load(model: str, version: int | str | None = None) -> LoadedVersion:
    """Load a registered version, to predict with it.

    Parameters
    ----------
    model : str
        The model's name in the registry.
    version : int or "candidate", optional
        The default is the champion. "candidate" is the one that waits for approval or labels.

    Returns
    -------
    LoadedVersion
        It has `predict`, `predict_proba`, `classes_`, `threshold` and `version`.

    Raises
    ------
    InputError
        If there is no such model or version.
    DechurnError
        If a server cannot be reached, or a stored version cannot be loaded.

    Examples
    --------
    >>> import churn_core
    >>> from sklearn.datasets import load_breast_cancer
    >>> frame = load_breast_cancer(as_frame=True).frame
    >>> first = churn_core.train(frame[:300], target="target", model="loaded", chains=0)
    >>> champion = churn_core.load("loaded")
    >>> champion.classes_.tolist(), champion.predict_proba(frame[:3]).shape
    ([0, 1], (3, 2))
    """
    with isolated_call():
        from churn_core.registry.connection import open_store
        from churn_core.registry.loading import load_version
        from churn_core.registry.registered_model import Registry

        with open_store() as store:
            found = load_version(Registry(store, check_model_name(model)), check_version(version))
    return LoadedVersion(found.name, found.version or None, found.model, found.card)


def export(
    model: str,
    output: str | Path,
    *,
    version: int | str | None = None,
    format: str = "native",
    data: Table | None = None,
) -> "Export":
    """Write a version as its library's own file, or as ONNX, with a manifest of its inputs, classes and cut-off.

    The files are first loaded without dechurn, and compared with the version.

    Parameters
    ----------
    model : str
        The model's name in the registry.
    output : str or Path
        The folder to write to.
    version : int or "candidate", optional
        The default is the champion.
    format : {"native", "onnx"}, default="native"
        The kind of file.
    data : DataFrame, str or Path, optional
        Rows to compare on. The default is the version's training file if it is at hand, and otherwise invented rows.

    Returns
    -------
    Export
        The `files`, and how they were checked.

    Raises
    ------
    InputError
        If the version is an ensemble, the files would not predict as it does, or the folder holds an export.
    DechurnError
        If a server cannot be reached, or a stored version cannot be loaded.

    Examples
    --------
    >>> import churn_core
    >>> from sklearn.datasets import load_breast_cancer
    >>> frame = load_breast_cancer(as_frame=True).frame
    >>> first = churn_core.train(frame, target="target", model="exported", learner="logistic", chains=0)
    >>> churn_core.export("exported", "out", data=frame).files
    ('out/model.skops', 'out/manifest.json')
    """
    given = {"model": model, "output": str(output), "version": version, "format": format, "data": data}
    with isolated_call(), settings_from(ExportSettings, given) as settings:
        from churn_core.registry.connection import open_store
        from churn_core.registry.exporting import export_version
        from churn_core.registry.registered_model import Registry

        with open_store() as store:
            return export_version(Registry(store, settings.model), settings)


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

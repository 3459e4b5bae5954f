"""Train a version again from its recorded settings and data, and compare the predictions. It stores nothing."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError, version

import numpy as np

from churn_core import __version__
from churn_core.config import ReproduceSettings, TrainSettings
from churn_core.errors import InputError
from churn_core.learners.passed_estimators import PASSED_ESTIMATORS
from churn_core.models.champion import Champion
from churn_core.models.formats import check_format
from churn_core.progress import progress
from churn_core.registry.loading import load_version
from churn_core.registry.records import SETTINGS_FILE
from churn_core.registry.registered_model import Registry
from churn_core.run.attempt import build_candidate
from churn_core.run.inputs import RunInputs
from churn_core.run.learners import choose_learner
from churn_core.run.past import RunHistory
from churn_core.run.plan import Plan
from churn_core.run.preparation import prepare
from churn_core.run.recorded_settings import RecordedSettings
from churn_core.run.refit import fit_all
from churn_core.run.renaming import with_renames
from churn_core.run.settings import with_inherited_roles
from churn_core.run.stages import Stages
from churn_core.runtime.classifier import Classifier
from churn_core.runtime.names import class_codes
from churn_core.tables.dataset import Dataset

TOLERANCE = 1e-6  # in probability, as for an export
_TABLES = ("data", "eval", "anchor_scores")
_NOT_IN_THE_MODEL = ("must_not_flip", "dask_address", "workers")


@dataclass(frozen=True)
class Reproduction:
    """How a version compares with a model that was trained again from its records."""

    model: str
    version: int | None
    anchor_version: int | None
    data: str
    data_fingerprint: str
    rows: int  # on which the two were compared: the training table's, and those of --eval
    changed_predictions: int
    largest_difference: float  # in any probability
    reproduced: bool
    differences: list[str]  # what is not as it was in the original run, such as a library's version


def reproduce(registry: Registry, options: ReproduceSettings) -> Reproduction:
    stored = load_version(registry, options.version)
    recorded = _recorded_settings(registry, stored)
    settings = _settings(recorded, options)
    anchor = _anchor(registry, stored, recorded, settings)
    settings = with_inherited_roles(settings, anchor, recorded.label_delay)
    progress().stage("Reading the data")
    with _passed_again(settings, stored):
        inputs = prepare(settings, anchor)
        _require_same_tables(recorded, inputs, stored)
        plan = Plan.of(settings, inputs, choose_learner(settings, anchor, inputs.train), RunHistory())
    plan = replace(plan, recipe=replace(plan.recipe, slack=recorded.slack))
    progress().stage("Training it again")
    built = build_candidate(plan, Stages())
    built = fit_all(plan.inputs, built, plan.recipe, Stages()) if stored.card.refitted else built
    tables = [inputs.table, *[inputs.evaluation] * bool(settings.eval)]
    changed, gaps = zip(*(_differences(stored.model, built.model, table) for table in tables), strict=True)
    return Reproduction(
        model=stored.name,
        version=stored.version or None,
        anchor_version=recorded.anchor_version,
        data=inputs.table.name,
        data_fingerprint=recorded.fingerprints.ordered,
        rows=sum(map(len, tables)),
        changed_predictions=sum(changed),
        largest_difference=max(gaps),
        reproduced=not sum(changed) and max(gaps) <= TOLERANCE,
        differences=list(_changed_since(stored, recorded, plan)),
    )


def _recorded_settings(registry: Registry, stored: Champion) -> RecordedSettings:
    text = registry.records(stored.run).read(SETTINGS_FILE, lambda path: path.read_bytes()) if stored.run else None
    if text is None:
        raise InputError(
            f"{stored} has no recorded settings: it was adopted, or trained by an earlier release.",
            "Name a version that this release has trained. An adopted model is rebuilt by its own training code.",
        )
    recorded = RecordedSettings.model_validate_json(text)
    check_format(recorded.format, "The version's record of its settings")
    if recorded.on_cluster:
        raise InputError(
            f"{stored} was trained on a Dask cluster, where the bins depend on how the rows fall among the workers.",
            "Such a version cannot be trained again exactly. Keep its export as the record of what was live.",
        )
    return recorded


def _settings(recorded: RecordedSettings, options: ReproduceSettings) -> TrainSettings:
    given = {name: value for name, value in recorded.given.items() if name not in _NOT_IN_THE_MODEL}
    for name in _TABLES:
        flag, moved = "--" + name.replace("_", "-"), getattr(options, name)
        if moved and name not in given:
            raise InputError(f"That version was trained without {flag}.", f"Leave out {flag}.")
        if name in given and not (moved or given[name]):
            raise InputError(
                f"That version's {name} was a DataFrame, which has no path.",
                f"Save the frame as Parquet, and name that file with {flag}.",
            )
        given |= {name: moved} if moved else {}
    return TrainSettings.model_validate(given | {"model": options.model})


def _anchor(
    registry: Registry, stored: Champion, recorded: RecordedSettings, settings: TrainSettings
) -> Champion | None:
    if (number := recorded.anchor_version) is None:
        return None
    if number not in registry.state().versions:
        raise InputError(
            f"{stored} was trained from version {number}, which has been deleted.",
            "It cannot be trained again without that one. If that was a mistake, restore it from a backup.",
        )
    return with_renames(load_version(registry, number, required=settings.needs_champion_to_run), settings)


def _require_same_tables(recorded: RecordedSettings, inputs: RunInputs, stored: Champion) -> None:
    name, sides = inputs.table.name, inputs.contents.sides
    if inputs.contents.unordered != recorded.fingerprints.unordered:
        raise InputError(
            f"{name} is not the table that {stored} was trained on: its rows, columns or values differ.",
            "Name a copy of the table as it was then with --data.",
        )
    if sides != recorded.fingerprints.sides[: len(sides)]:  # the rows that must not flip come last, and are not read
        raise InputError(
            f"The evaluation rows, or the champion's stored scores, are not those of the run that trained {stored}.",
            "Name copies of those files as they were then, with --eval and --anchor-scores.",
        )


@contextmanager
def _passed_again(settings: TrainSettings, stored: Champion) -> Iterator[None]:
    """Make an estimator that was passed as an object known under its name again. The version has its pickle."""
    if not ("learner" in settings.model_fields_set and stored.learner) or settings.learner in PASSED_ESTIMATORS:
        yield
        return
    PASSED_ESTIMATORS[settings.learner] = stored.learner
    try:
        yield
    finally:
        del PASSED_ESTIMATORS[settings.learner]


def _differences(stored: Classifier, built: Classifier, table: Dataset) -> tuple[int, float]:
    """Return the number of rows whose predictions differ, and the largest difference in a probability."""
    (was, before), (now, after) = (model.predict_with_probabilities(table.view()) for model in (stored, built))
    assert before is not None and after is not None
    changed = class_codes(was, stored.classes) != class_codes(now, stored.classes)
    return int(changed.sum()), float(np.abs(before - built.matched(after, stored.classes, 0.0)).max(initial=0))


def _changed_since(stored: Champion, recorded: RecordedSettings, plan: Plan) -> Iterator[str]:
    card = stored.card
    versions = {"dechurn": (card.dechurn, __version__), "Python": (card.python, platform.python_version())}
    versions |= {name: (then, _installed(name)) for name, then in card.libraries.items()}
    yield from (f"{name} was {then}, and is {now}" for name, (then, now) in versions.items() if then != now)
    if plan.learner.code != recorded.code:
        yield f"the code or the settings of {plan.learner.name} have changed"
    if plan.inputs.fingerprint != recorded.fingerprints.ordered:
        yield "the table's rows are in another order"


def _installed(name: str) -> str:
    try:
        return version(name)
    except PackageNotFoundError:
        return "not installed"

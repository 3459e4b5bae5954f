"""Keys that tell whether a run would repeat an earlier one."""

import hashlib
import json
from typing import Any

from churn_core.config import GateOptions, TrainSettings
from churn_core.evidence.metrics import metric_for
from churn_core.method.chain import Length
from churn_core.run.inputs import RunInputs
from churn_core.tables.options import ReadOptions

# The fingerprints stand for the paths, and these do not change a result.
_PATHS = ("data", "query", "eval", "eval_query", "anchor_scores", "must_not_flip")
_INCIDENTAL = {*_PATHS, "workers", "dask_address", "force"}
# With other values of these, a rolled-back candidate is still the same bad candidate.
_SAME_CANDIDATE = {"seed", "chains", "steps", "refit", "accept_one_sided", *GateOptions.model_fields}


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def _chosen(settings: TrainSettings, ignored: set[str]) -> list[dict[str, Any]]:
    """The settings that count, and then those that counted in format 1.

    Reading flags may be inherited in place of typed, and what they did shows in the fingerprints.
    """
    # Defaults are left out, so that a release with a new setting keeps the old keys.
    by_cost = metric_for(settings.metric, settings.threshold or settings.flag_rate) == "cost"
    given = by_cost and settings.given_margin and "margin" not in ignored  # cost has another default
    if settings.steps == Length.most and not settings.relaunch:  # the default of format 1
        ignored = {*ignored, "steps"}
    if not settings.param:  # pydantic keeps the default of a field that has a serializer
        ignored = {*ignored, "param"}
    return [
        settings.model_dump(exclude={*_INCIDENTAL, *ignored, "holdout", *reading}, exclude_defaults=True)
        | ({"margin": settings.margin} if given else {})
        for reading in (ReadOptions.model_fields, ())
    ]


def run_keys(settings: TrainSettings, inputs: RunInputs) -> list[str]:
    """Equal for runs with the same rows, in any order, and the same settings. The first is the one to store.

    The others are those of earlier releases, to which order and copies mattered.
    """
    holdout, own, former = inputs.card.holdout, inputs.contents, inputs.contents_with_copies
    now, before = _chosen(settings, set())
    stored = {name: value for name in ("na", "date_format") if (value := getattr(inputs.train.conventions, name))}
    earlier = (digest(chosen, holdout, former.ordered, former.sides) for chosen in (now | stored, before))
    return list(dict.fromkeys([digest(now | stored, holdout, own.unordered, own.sides), *earlier]))


def candidate_keys(settings: TrainSettings, inputs: RunInputs) -> list[str]:
    """Equal for runs that would learn the same thing from the same rows. The first is the one to store."""
    tables = dict.fromkeys([inputs.contents.unordered, inputs.contents_with_copies.unordered])
    return [digest(chosen, table) for table in tables for chosen in _chosen(settings, _SAME_CANDIDATE)]

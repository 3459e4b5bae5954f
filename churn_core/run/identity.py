"""Keys that tell whether a run would repeat an earlier one."""

import hashlib
import json
from typing import Any

from churn_core.config import GateOptions, TrainSettings
from churn_core.evidence.metrics import metric_for
from churn_core.run.inputs import RunInputs
from churn_core.tables.options import ReadOptions

# The fingerprints stand for the paths, the list of features for --add and --rename, and the rest change no result.
_PATHS = ("data", "query", "eval", "eval_query", "anchor_scores", "must_not_flip")
_INCIDENTAL = {*_PATHS, "add", "rename", "query_timeout", "workers", "dask_address", "force"}
# With other values of these, a rolled-back candidate is still the same bad candidate.
_SAME_CANDIDATE = {
    "seed",
    "chains",
    "steps",
    "refit",
    "accept_one_sided",
    "require_approval",
    *GateOptions.model_fields,
}


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def settings_that_count(settings: TrainSettings, *, of_candidate: bool, with_reading: bool = False) -> dict[str, Any]:
    """Reading flags count only if asked for: they may be inherited, and what they did shows in the fingerprints."""
    ignored = {*_INCIDENTAL, "holdout", *(_SAME_CANDIDATE if of_candidate else ())}
    ignored |= set() if with_reading else set(ReadOptions.model_fields)
    if not settings.param:  # pydantic keeps the default of a field that has a serializer
        ignored.add("param")
    if not settings.require_approval:  # turning it off is the same as never having set it
        ignored.add("require_approval")
    by_cost = metric_for(settings.metric, settings.threshold or settings.flag_rate) == "cost"
    given = by_cost and settings.given_margin and not of_candidate  # cost has another default
    # Defaults are left out, so that a release with a new setting keeps the old keys.
    return settings.model_dump(exclude=ignored, exclude_defaults=True) | ({"margin": settings.margin} if given else {})


def run_settings(settings: TrainSettings, inputs: RunInputs) -> dict[str, Any]:
    in_force = {name: value for name in ("na", "date_format") if (value := getattr(inputs.train.conventions, name))}
    return settings_that_count(settings, of_candidate=False) | in_force


def run_key(settings: TrainSettings, inputs: RunInputs, code: str = "") -> str:
    """Return a key that runs share if they have the same settings and the same rows, in any order.

    `code` is a digest of a learner that is imported afresh.
    """
    own, features = inputs.contents, sorted(inputs.train.features)
    chosen, holdout = run_settings(settings, inputs), inputs.card.holdout
    return digest(chosen, holdout, own.unordered, own.sides, features, code, settings.given_margin)


def candidate_key(settings: TrainSettings, inputs: RunInputs, code: str = "") -> str:
    """Return a key that runs share if they would learn the same thing from the same rows."""
    chosen = settings_that_count(settings, of_candidate=True)
    return digest(chosen, inputs.earlier_contents[0].unordered, sorted(inputs.train.features), code)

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
    if not settings.param:  # pydantic keeps the default of a field that has a serializer
        ignored = {*ignored, "param"}
    return [
        settings.model_dump(exclude={*_INCIDENTAL, *ignored, "holdout", *reading}, exclude_defaults=True)
        | ({"margin": settings.margin} if given else {})
        for reading in (ReadOptions.model_fields, ())
    ]


def run_keys(settings: TrainSettings, inputs: RunInputs, code: str = "") -> list[str]:
    """Equal for runs with the same rows, in any order, and the same settings. The first is the one to store.

    `code` is a digest of a learner that is imported afresh. The other keys are those that earlier releases stored, for
    runs that learned from every column.
    """
    holdout, own, (once, with_copies) = inputs.card.holdout, inputs.contents, inputs.earlier_contents
    now, before = _chosen(settings, set())
    now |= {name: value for name in ("na", "date_format") if (value := getattr(inputs.train.conventions, name))}
    key = digest(now, holdout, own.unordered, own.sides, sorted(inputs.train.features), code, settings.given_margin)
    if inputs.table.ignored:
        return [key]
    earlier = [digest(now, holdout, each.unordered, each.sides) for each in (own, once)]
    earlier += [digest(chosen, holdout, with_copies.ordered, with_copies.sides) for chosen in (now, before)]
    return list(dict.fromkeys([key, *earlier]))


def candidate_keys(settings: TrainSettings, inputs: RunInputs, code: str = "") -> list[str]:
    """Equal for runs that would learn the same thing from the same rows. The first is the one to store."""
    chosen, once = _chosen(settings, _SAME_CANDIDATE), inputs.earlier_contents[0]
    tables = dict.fromkeys(each.unordered for each in (inputs.contents, *inputs.earlier_contents))
    earlier = [digest(each, table) for table in tables for each in chosen]
    return [digest(chosen[0], once.unordered, sorted(inputs.train.features), code), *earlier]

"""Keys that tell whether a run would repeat an earlier one."""

import hashlib
import json
from typing import Any

from churn_core.config import GateOptions, TrainSettings
from churn_core.run.inputs import RunInputs

# The fingerprints stand for the paths, and these do not change a result.
_INCIDENTAL = {"data", "eval", "anchor_scores", "must_not_flip", "workers", "dask_address", "force"}
# With other values of these, a rolled-back candidate is still the same bad candidate.
_SAME_CANDIDATE = {"seed", "chains", "steps", *GateOptions.model_fields}


def digest(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def _chosen(settings: TrainSettings, ignored: set[str]) -> dict[str, Any]:
    # Defaults are left out, so that a release with a new setting keeps the old keys.
    return settings.model_dump(exclude=_INCIDENTAL | ignored | {"holdout"}, exclude_defaults=True)


def run_key(settings: TrainSettings, inputs: RunInputs) -> str:
    """Equal for runs with the same data and settings."""
    return digest(_chosen(settings, set()), inputs.card.holdout, inputs.fingerprint, inputs.side_fingerprints)


def candidate_key(settings: TrainSettings, inputs: RunInputs) -> str:
    """Equal for runs that would learn the same thing from the same rows."""
    return digest(_chosen(settings, _SAME_CANDIDATE), inputs.unordered_fingerprint)

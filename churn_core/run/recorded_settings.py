"""What a train run records of its settings, so that its model can be trained again."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from churn_core.config import TrainSettings
from churn_core.models.formats import FORMAT
from churn_core.run.inputs import DataFingerprints
from churn_core.run.plan import Plan
from churn_core.runtime.masking import without_secrets
from churn_core.settings_file import beside, frame_file


class RecordedSettings(BaseModel):
    """The settings that were given, and all else that the run took from the model's history and its tables."""

    format: int = FORMAT
    given: dict[str, Any]  # with absolute paths and no secret. A DataFrame has no path, and is None.
    anchor_version: int | None
    label_delay: dict[str, str]
    slack: int
    code: str  # a digest of a learner that is imported by its path
    fingerprints: DataFingerprints
    on_cluster: bool

    @classmethod
    def of(cls, given: TrainSettings, plan: Plan, label_delay: Mapping[str, str]) -> "RecordedSettings":
        values = given.model_dump(mode="json", exclude_unset=True)
        return cls(
            given={name: _recorded(name, value) for name, value in values.items() if value is not None},
            anchor_version=plan.version,
            label_delay=dict(label_delay),
            slack=plan.recipe.slack,
            code=plan.learner.code,
            fingerprints=plan.inputs.contents,
            on_cluster=bool(plan.inputs.table.whole),
        )


def _recorded(name: str, value: Any) -> Any:
    if name.endswith("query"):
        return without_secrets(value)
    return None if str(value).endswith(f"/{frame_file(name)}") else beside(Path.cwd() / "any", name, value)

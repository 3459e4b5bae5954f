"""Notes on the settings in which one run differs from its config file, and on which of them later runs inherit."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from churn_core.config import TrainSettings
from churn_core.findings import Finding, note
from churn_core.run.learners import parameter_name
from churn_core.runtime.masking import without_secrets
from churn_core.settings_file import read_config

_ACCUMULATING = {"add", "drop", "rename"}  # their effect lasts, whatever the file says
# The settings that a run takes from the champion, and from the latest run, where nothing else sets them.
_FROM_CHAMPION = {"target", "id", "group", "time", "weight", "holdout", "refit", "learner"}
_FROM_CHAMPION |= {"threshold", "flag_rate", "positive", "metric", "grades", *_ACCUMULATING}
_FROM_LATEST_RUN = {"mature_after", "require_approval"}
_CUTOFF = {"threshold", "flag_rate"}  # either replaces both


def about_overrides(config: str, settings: TrainSettings, given: Mapping[str, Any]) -> list[Finding]:
    written, values = read_config(config, TrainSettings), settings.model_dump(mode="json")
    names = [name for name, value in given.items() if value is not None and value != written.get(name)]
    if not names:
        return []
    in_file = {*written, *(_CUTOFF if _CUTOFF & written.keys() else ())} - _ACCUMULATING
    inherited = [name for name in names if name in _FROM_CHAMPION - in_file]
    undone = [name for name in names if name in (_FROM_CHAMPION | _FROM_LATEST_RUN) & in_file]
    for name, lasts in _hyper_parameters(settings.param, written.get("param", [])) if "param" in names else ():
        (inherited if lasts and "learner" not in undone else undone).append(name)
    groups = {
        "overrides-inherited": inherited,
        "overrides-kept": [name for name in names if name in _FROM_LATEST_RUN - in_file],
        "overrides-undone": undone,
    }
    overrides = note("overrides", settings={name: without_secrets(str(values[name])) for name in names})
    return [overrides, *(note(code, settings=group) for code, group in groups.items() if group)]


def _hyper_parameters(given: Sequence[str], in_file: Sequence[str]) -> Iterator[tuple[str, bool]]:
    """Yield each hyper-parameter that a run changes, and whether the champion passes it on despite the file.

    A run's are merged with the champion's by name, unless an empty one clears those.
    """
    named = set(map(parameter_name, in_file))
    for pair in given:
        if pair not in in_file:
            name = parameter_name(pair)
            yield f"param {name}".rstrip(), named.isdisjoint([name, ""])

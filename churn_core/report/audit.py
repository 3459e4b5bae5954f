"""The answers to an auditor's two questions, as text: which version was live, and whether it can be trained again."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any


def _time(moment: datetime) -> str:
    return f"{moment:%Y-%m-%d %H:%M:%S}"


def describe_periods(model: str, on: str | None, periods: Sequence[Mapping[str, Any]]) -> str:
    numbers = list(dict.fromkeys(str(each["version"]) for each in periods))
    if not periods:
        answer = f"{model} had no champion on {on}." if on else f"{model} has never had a champion."
    elif not on:
        answer = f"The champions of {model}, oldest first. Times are in UTC."
    elif len(numbers) == 1:
        answer = f"On {on}, {model} version {numbers[0]} was live. Times are in UTC."
    else:
        answer = f"On {on}, more than one version of {model} was live: {', '.join(numbers)}. Times are in UTC."
    return "\n\n".join([answer, *map(_period, periods)])


def _period(period: Mapping[str, Any]) -> str:
    start, until = period["start"], f"until {_time(period['end'])}" if period["end"] else "until now"
    if period["decision"]:
        data = f", data {period['data_fingerprint'][:8]}" if period["data_fingerprint"] else ""
        trained = f" Its model is that of run {period['candidate_run'][:8]}{data}." if period["candidate_run"] else ""
        details = [period["reason"], *period["earlier_decisions"], f"Decided in run {period['run_id'][:8]}.{trained}"]
        return "\n  ".join([f"Version {period['version']}, from {_time(start)} {until}", *details])
    when = f"between {_time(start)} and {_time(period['seen'])}" if start else f"before {_time(period['seen'])}"
    return (
        f"Version {period['version']}, from some time {when}, {until}\n"
        "  No decision of dechurn's made it the champion. That was done in MLflow, which does not record when."
    )


def describe_reproduction(result: Mapping[str, Any]) -> str:
    what = f"{result['model']} version {result['version']}" if result["version"] else f"{result['model']}'s candidate"
    anchor = f", anchored on version {result['anchor_version']}" if result["anchor_version"] else ""
    gap = result["largest_difference"]
    moved = f"a probability differs by at most {gap:.1g}" if gap else "every probability is the same"
    lines = [
        f"{'Reproduced' if result['reproduced'] else 'Not reproduced'}: {what}.",
        f"It was trained again with its recorded settings on {result['data']}{anchor}. Of {result['rows']:,} "
        f"predictions, {result['changed_predictions']:,} differ, and {moved}.",
        *(f"Note: since it was trained, {each}." for each in result["differences"]),
    ]
    if not (result["reproduced"] or result["differences"]):
        lines.append("No library has changed. The learner may depend on chance, the number of cores or the processor.")
    return "\n".join(lines)

"""Which version was live when, and on whose decision. It reads only the ledger and the alias."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

import pandas as pd

from churn_core.errors import InputError
from churn_core.findings import EARLIER_VERDICTS
from churn_core.registry.ledger import Entry
from churn_core.registry.registered_model import Registry
from churn_core.registry.state import RegistryState
from churn_core.report.wording import notes_of
from churn_core.tables.times import end_of


@dataclass(frozen=True)
class Period:
    """A span of time in which a version was the champion.

    MLflow does not record when an alias is moved by hand. For a version that came in that way, `start` is the last time
    at which the one before was seen to be the champion, and `seen` the first time at which this one was. The change
    lies between the two, so its period overlaps the one before.
    """

    version: int
    start: datetime | None  # None if it was the champion before dechurn's first decision
    end: datetime | None = None  # None while it is live
    seen: datetime | None = None
    decision: str | None = None  # None if no decision of dechurn's made it the champion
    reason: str | None = None
    run_id: str | None = None
    candidate_run: str | None = None
    data_fingerprint: str | None = None
    earlier_decisions: tuple[str, ...] = ()  # on the same model, if a person decided after the gate

    def overlaps(self, first: datetime, last: datetime) -> bool:
        return (self.start is None or self.start <= last) and (self.end is None or self.end > first)


def periods_of(registry: Registry, on: str | None = None) -> list[Period]:
    """Return the periods of all champions, oldest first, or only those that overlap the date or time `on`."""
    span, state = None if on is None else _span(on), registry.state()
    if not (state.ledger or state.versions):
        registry.version()  # raises the error for an unknown model
    starts = list(_starts(state))
    ends = [each.seen or each.start for each in starts[1:]]
    periods = [replace(each, end=end) for each, end in zip(starts, [*ends, None], strict=False)]
    return [each for each in periods if span is None or each.overlaps(*span)]


def _starts(state: RegistryState) -> Iterator[Period]:
    live: int | None = None
    last_seen, lineage = None, None
    for entry in state.history:
        if (found := entry.anchor_version) and (found, entry.lineage) != (live, lineage):
            yield Period(found, last_seen, seen=entry.time)
            live, lineage = found, entry.lineage
        last_seen = entry.time
        if entry.version:
            whole, live, lineage = entry.whole, entry.version, entry.lineage
            about = whole.model_dump(include={"decision", "reason", "run_id", "data_fingerprint"})
            last_seen = whole.in_force or whole.time
            yield Period(live, last_seen, candidate_run=whole.candidate, earlier_decisions=_earlier(whole), **about)
    if (now := state.clear_champion) and (now, state.lineage) != (live, lineage):
        yield Period(now, last_seen, seen=datetime.now(UTC))


def _earlier(decision: Entry) -> tuple[str, ...]:
    """Return the earlier decisions that a decision quotes in its notes. Its reason has those that are warnings."""
    return tuple(notes_of([each for each in decision.findings if each.code in EARLIER_VERDICTS]))


def _span(text: str) -> tuple[datetime, datetime]:
    """Return the first and last moments of a day, a month or a year in UTC, or one moment twice."""
    iso = _as_iso(text)
    if not re.search(r"\d", iso) or (last := end_of(iso)) is None:
        raise InputError(
            f'--on is "{text}", which is not a date, or leaves the order of its day and month in doubt.',
            "Write it year first, as 2026-03-31 or 2026-03-31T14:00+02:00.",
        )
    first = pd.to_datetime(iso, format="ISO8601", utc=True).to_pydatetime()
    if first > datetime.now(UTC):
        raise InputError(f'--on is "{text}", which is in the future.', "Give a date up to today, in UTC.")
    return first, last.floor("us").tz_localize(UTC).to_pydatetime()


def _as_iso(text: str) -> str:
    """Respell a date year first, unless the order of its day and month is in doubt."""
    text = re.sub(r"(?i)\s*\b(UTC|GMT)$", "", text.strip())
    if (days := {"today": 0, "yesterday": 1}.get(text.casefold())) is not None:
        return f"{datetime.now(UTC) - timedelta(days):%Y-%m-%d}"
    if numbers := re.fullmatch(r"(\d\d?)[-/.](\d\d?)[-/.](\d{4})(.*)", text):
        month, day = sorted(map(int, numbers.groups()[:2]))
        return f"{numbers[3]}-{month:02}-{day:02}{numbers[4]}" if day > 12 or day == month else text
    if re.search(r"(?i)(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)", text) and re.search(r"\d{4}", text):
        named, timed = pd.to_datetime(text, errors="coerce"), re.search(r"(?i):|\d ?[ap]m", text)
        form = "%Y-%m-%dT%H:%M:%S%z" if timed else "%Y-%m-%d" if len(re.findall(r"\d+", text)) > 1 else "%Y-%m"
        return text if pd.isna(named) else str(named.strftime(form))
    return re.sub(r"^(\d{4})[/.](\d\d?)[/.]", r"\1-\2-", text)

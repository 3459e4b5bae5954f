"""Markdown for Prefect's artifacts, in which users' text stays text."""

import re
from collections.abc import Mapping, Sequence

from churn_core.outcome import Outcome
from churn_core.report.findings import findings, side_by_side
from churn_core.report.steps import next_steps
from churn_core.report.summary import headline, summary
from churn_core.tasks.store.links import as_markdown


def plain(text: str) -> str:
    """No markup, and no link made of an address."""
    return re.sub(r"[\\`*_\[\]<>|~#&!@$]|:(?=//)|(?<=www)\.", r"\\\g<0>", " ".join(text.split()))


def code(text: str) -> str:
    """A block, in a fence longer than any in it."""
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"


def table(rows: Sequence[Sequence[str]]) -> str:
    lines = [" | ".join(map(plain, row)) for row in rows]
    return "\n".join(f"| {line} |" for line in (lines[0], " | ".join(["---"] * len(rows[0])), *lines[1:]))


def verdict(outcome: Outcome, links: Mapping[str, str]) -> str:
    steps = [part for step in next_steps(outcome) for part in (plain(step.text), step.command and code(step.command))]
    parts = [
        f"### {plain(headline(outcome))}",
        plain(summary(outcome)),
        plain(outcome.reason),
        as_markdown(links),
        *(["#### What to do next", *steps] if steps else []),
        *([table(rows)] if (rows := side_by_side(outcome)) else []),
        plain(" ".join(findings(outcome))),
        *(f"Note: {plain(note)}" for note in outcome.notes),
    ]
    return "\n\n".join(filter(None, parts))

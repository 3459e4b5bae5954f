"""Markdown for tickets, Prefect's artifacts and MLflow's descriptions, with the user's text escaped."""

import re
from collections.abc import Mapping, Sequence
from urllib.parse import quote

from churn_core.outcome import Outcome
from churn_core.report.guardrails import guardrails
from churn_core.report.impact import impact_lines, who_sections
from churn_core.report.key_figures import key_figures, side_by_side
from churn_core.report.section import Section
from churn_core.report.steps import next_steps
from churn_core.report.summary import headline, summary


def plain(text: str) -> str:
    """Escape text so that Markdown neither formats it nor turns an address into a link."""
    return re.sub(r"[\\`*_\[\]<>|~#&!@$]|:(?=//)|(?<=www)\.", r"\\\g<0>", " ".join(text.split()))


def code(text: str) -> str:
    """Return a code block whose fence is longer than any run of backticks in the text."""
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"


def table(rows: Sequence[Sequence[str]]) -> str:
    lines = [" | ".join(map(plain, row)) for row in rows]
    return "\n".join(f"| {line} |" for line in (lines[0], " | ".join(["---"] * len(rows[0])), *lines[1:]))


def section(part: Section) -> str:
    """Return a report's section without its plots."""
    tables = [text for caption, rows in part.tables for text in (f"**{plain(caption)}**", table(rows))]
    remarks = "\n".join(f"- {plain(remark)}" for remark in part.remarks)
    parts = [f"#### {plain(part.title)}", plain(part.text), table(part.table) if part.table else "", *tables, remarks]
    return "\n\n".join(filter(None, parts))


def verdict(outcome: Outcome, links: Mapping[str, str]) -> str:
    return "\n\n".join(filter(None, [opening(outcome, links), evidence(outcome)]))


def opening(outcome: Outcome, links: Mapping[str, str]) -> str:
    """Return what happened, why, and what to do next."""
    steps = [part for step in next_steps(outcome) for part in (plain(step.text), step.command and code(step.command))]
    parts = [
        f"### {plain(headline(outcome))}",
        plain(summary(outcome)),
        plain(outcome.reason),
        as_markdown(links),
        *(["#### What to do next", *steps] if steps else []),
    ]
    return "\n\n".join(filter(None, parts))


def evidence(outcome: Outcome) -> str:
    rows, lines = side_by_side(outcome), [*key_figures(outcome), *impact_lines(outcome.impact, outcome.metrics)]
    parts = [
        section(Section("The figures", table=rows, remarks=lines)) if rows or lines else "",
        section(checks) if (checks := guardrails(outcome.checks)) else "",
        *(f"Note: {plain(note)}" for note in outcome.notes),
        *map(section, who_sections(outcome.impact, outcome.metrics, outcome.positive)),
    ]
    return "\n\n".join(filter(None, parts))


def as_markdown(links: Mapping[str, str]) -> str:
    return " · ".join(f"[{label}]({quote(address, safe=':/#%[]')})" for label, address in links.items())


def as_text(text: str) -> str:
    """Return the text as one line with its markup escaped.

    Programs and MLflow's lists read it raw, so only characters that could be markup are changed.
    """
    markup = r"[\\`*\[\]]|(?<!\w)_|~(?=~)|<(?=\S)|&(?=[\w#])"
    return re.sub(markup, lambda found: f"&#{ord(found[0])};", " ".join(text.split()))

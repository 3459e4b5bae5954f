"""Assemble the report page of a decision or of a comparison."""

from collections.abc import Sequence

from churn_core.config import CompareSettings
from churn_core.outcome import Outcome
from churn_core.report import changes, compared
from churn_core.report.comparison_result import ComparisonResult
from churn_core.report.figures import transposed
from churn_core.report.guardrails import guardrails
from churn_core.report.impact import who_sections, why_sections
from churn_core.report.key_figures import about_counts, about_test, key_figures, side_by_side
from churn_core.report.page import Facts, Page, queries
from churn_core.report.scores import score_sections
from churn_core.report.section import Section
from churn_core.report.steps import next_steps
from churn_core.report.summary import about_p, headline, summary, tone
from churn_core.report.wording import cause_of, warnings_of
from churn_core.runtime.masking import without_secrets
from churn_core.tables.sources import display_name


def outcome_page(outcome: Outcome, facts: Facts, *more: Section | None, lead: Sequence[Section | None] = ()) -> Page:
    """`lead` takes the place of the notes, right after the reason. The caller then puts those among `more`."""
    finding, warning, rows = cause_of(outcome.findings), warnings_of(outcome.findings), side_by_side(outcome)
    finding += "." * (finding[-1:] not in ".!?")  # a person's own reason may lack its full stop
    counts = about_test(outcome)
    remarks = [line for line in key_figures(outcome) if line not in counts]
    sections = [
        Section("The reason", " ".join([finding, *counts, *about_p(outcome.ground, outcome.metrics)])),
        *(lead or [notes(outcome.notes)]),
        Section("The models side by side", table=transposed(rows), remarks=remarks) if rows else None,
        guardrails(outcome.checks),
        *more,
    ]
    facts = [*facts, *[("Run", str(outcome.run_id)[:8])] * bool(outcome.run_id)]
    page_tone = tone(outcome.decision, outcome.ground, outcome.findings)
    return Page(headline(outcome), summary(outcome), page_tone, facts, next_steps(outcome), sections, warning)


def comparison_page(verdict: ComparisonResult, old: str, new: str, settings: CompareSettings) -> Page:
    comparison, metrics, ground = verdict.comparison, verdict.metrics, verdict.ground
    finding, warning = cause_of(verdict.findings), warnings_of(verdict.findings)
    why = " ".join([finding, *about_p(ground, metrics), *about_counts(metrics, verdict.metric)])
    key, examples = changes.key_heading(comparison.numbered), verdict.examples
    if explained := (verdict.impact or {}).get("explanation", {}).get("examples"):
        examples = examples[examples["id"].map(str).isin([each["id"] for each in explained])]
    sections = [
        Section("The reason", why) if comparison.labelled else None,
        notes(verdict.notes),
        *changes.figures(metrics),
        *who_sections(verdict.impact, metrics, comparison.standard.positive),
        *score_sections(comparison, metrics, key),
        changes.directions(comparison, metrics),
        changes.classes(comparison, metrics),
        changes.examples(examples, key, comparison.diffs),
        *why_sections(verdict.impact, metrics, key),
    ]
    named = without_secrets if display_name(old) == display_name(new) else display_name
    tables = {"Data": settings.data, "Labels": settings.labels}
    facts = [("Old", named(old)), ("New", named(new)), *((k, display_name(v)) for k, v in tables.items() if v)]
    facts += [("Cut-off", compared.cutoff_in_words(comparison.cutoffs, comparison.standard.positive))]
    facts += queries({"Query": settings.query, "New query": settings.new_query, "Labels query": settings.labels_query})
    page_tone = tone(verdict.decision, ground, verdict.findings)
    return Page(
        compared.headline(metrics),
        compared.summary(ground, metrics, verdict.metric, verdict.findings, verdict.impact),
        "caution" if page_tone == "good" and compared.many_unmatched(verdict.findings) else page_tone,
        facts,
        compared.next_steps(ground, metrics, verdict.findings),
        sections,
        warning,
    )


def notes(lines: Sequence[str]) -> Section | None:
    return Section("Notes", remarks=lines) if lines else None

"""Write the HTML report of a decision, and attach it to its run."""

from collections.abc import Callable

from churn_core.findings import note
from churn_core.outcome import Outcome
from churn_core.registry.failures import is_store_failure
from churn_core.registry.history import History
from churn_core.registry.registered_model import Registry
from churn_core.registry.runs import Run
from churn_core.registry.stored_reports import approval_report
from churn_core.report.markdown import verdict
from churn_core.report.page import Facts
from churn_core.report.pages import outcome_page
from churn_core.report.section import Section
from churn_core.report.versions import across_versions
from churn_core.report.wording import with_notes
from churn_core.tasks.base import step


@step("write-report", stage="Writing the report")
def write_report(
    registry: Registry, run: Run, outcome: Outcome, sections: Callable[[], list[Section | None]], facts: Facts
) -> Outcome:
    """Attach the HTML report to the run, and return the outcome with its path.

    A candidate that needs approval has its `sections` stored already. The decision is recorded by now, so a failure to
    store the report only adds a note.
    """
    try:
        history = History(registry.store, registry.name)
        if report := approval_report(registry, history.state, str(outcome.candidate_run or outcome.run_id)):
            return outcome.updated(
                report=str(run.attach_report(report.html, report.markdown)), markdown=report.markdown
            )
        skipped, count = outcome.decision == "skipped", sum(not entry.restores for entry in history.state.changes)
        versions = None if skipped else across_versions(history.promotions(), history.state.withdrawn, count)
        html = outcome_page(outcome, facts, *sections(), versions).html()
        return outcome.updated(report=str(run.attach_report(html, verdict(outcome, {}))))
    except Exception as error:
        if not (isinstance(error, OSError) or is_store_failure(error)):
            raise
        return with_notes(outcome, note("report-not-stored", error=str(error)[:200]))

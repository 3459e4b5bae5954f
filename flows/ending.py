"""The last step of every flow that makes a decision."""

from typing import cast

from prefect.states import Completed

from churn_core.flows.naming import rename
from churn_core.outcome import Outcome
from churn_core.registry.runs import decision_name
from churn_core.report.notebook import with_display_fields
from churn_core.tasks.publish import announce, show_in_mlflow


def finish(outcome: Outcome) -> Outcome:
    """Announce the decision, and complete in a state named after it, such as Held or NeedsLabels.

    Prefect unwraps the state, so a flow's caller gets the outcome.
    """
    outcome, links = show_in_mlflow(outcome)
    announce(outcome := with_display_fields(outcome), links)
    rename(outcome.model, decision_name(outcome))
    name = outcome.decision.title().replace("-", "")
    return cast(Outcome, Completed(name=name, message=outcome.reason, data=outcome))

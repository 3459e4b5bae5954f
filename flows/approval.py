"""Flows in which a validator approves or rejects the candidate that waits."""

from typing import Annotated, Literal

from prefect import flow
from pydantic import Field

from churn_core.errors import InputError
from churn_core.flows.ending import finish
from churn_core.flows.naming import named
from churn_core.outcome import DecisionRecord, Outcome
from churn_core.registry.approvals import require_waiting
from churn_core.registry.candidate_facts import candidate_facts
from churn_core.registry.connection import open_store
from churn_core.registry.loading import require_runnable
from churn_core.registry.manual_choice import by_hand, resumed_outcome, submitted_with
from churn_core.registry.registered_model import Registry
from churn_core.registry.runs import start_run
from churn_core.registry.transaction import begin_transaction, settled
from churn_core.report.summary import APPROVED, NOT_APPROVED
from churn_core.report.wording import outcome_of
from churn_core.tasks.publish import publish
from churn_core.tasks.reporting import write_report

_FROM_THE_SUBMISSION = {
    *("model", "anchor_version", "candidate_version"),
    *("chains", "metric", "positive", "metrics", "measured_on"),
}


@flow(
    name="approval",
    description="Approve the candidate that waits, which makes it the champion, or reject it.",
    flow_run_name=named("approval"),
    persist_result=False,
)
def approval(
    model: Annotated[str, Field(description="The model's name in the registry.")],
    answer: Annotated[Literal["approve", "reject"], Field(description="What to do with the candidate that waits.")],
    by: Annotated[str, Field(description="Your name, for the record.")],
    reason: Annotated[str, Field(description="Why, for the record.")] = "",
    run_id: Annotated[
        str | None, Field(description="The run whose candidate you read. Another one is refused.")
    ] = None,
) -> Outcome:
    """Approve the candidate that waits, which makes exactly that model the champion, or reject it.

    Parameters
    ----------
    model : str
        The model's name in the registry.
    answer : {"approve", "reject"}
        What to do with the candidate.
    by : str
        The name of the person who decides, or "". The account that runs the flow is recorded in any case.
    reason : str, optional
        Why, for the record, in at most 2,000 characters.
    run_id : str, optional
        The id of the run whose candidate is meant, or its first characters. If another one waits, nothing is decided.

    Returns
    -------
    Outcome
        With the decision "promoted" ("launched" for a first version) or "rejected".

    Raises
    ------
    InputError
        If no candidate waits, it is not that of `run_id`, or the champion has changed since it was trained.
    DechurnError
        If a server cannot be reached, or the candidate cannot be loaded.

    Examples
    --------
    >>> import churn_core
    >>> from churn_core.deployments.running import local_services
    >>> from sklearn.datasets import load_breast_cancer
    >>> frame = load_breast_cancer(as_frame=True).frame
    >>> with local_services("approval") as flows:
    ...     waits = churn_core.train(frame, target="target", model="signed", chains=0, require_approval=True)
    ...     outcome = flows.approval("signed", "approve", "Model Risk", run_id=waits.run_id)
    >>> waits.decision, outcome.decision, outcome.version
    ('awaiting-approval', 'launched', 1)
    """
    approves = answer == "approve"
    why = by_hand(APPROVED if approves else NOT_APPROVED, reason or None, by=by)
    with open_store() as store:
        registry = Registry(store, model)
        seen, finished = settled(registry, answer)
        if not seen.ledger:
            registry.version()  # raises the error for an unknown model
        finished = [entry for entry in finished if str(entry.candidate).startswith(run_id or "")]
        if resumed := resumed_outcome(seen, finished, answer, None):
            return finish(resumed)
        entry = require_waiting(seen, run_id)
        if approves and seen.is_archived(entry.candidate_version):
            raise InputError(
                f"The candidate is version {entry.candidate_version}, which is Archived.",
                "Take it out of that stage in MLflow, or reject it.",
            )
        if approves:
            require_runnable(registry, entry)
        with start_run(store, model, answer, data_fingerprint=entry.data_fingerprint) as run:
            record = DecisionRecord(
                decision="rejected" if not approves else "promoted" if entry.anchor_version else "launched",
                findings=[why, *submitted_with(entry)],
                ground=why.code,
                run_id=run.id,
                candidate_run=entry.candidate,
                **entry.model_dump(include=_FROM_THE_SUBMISSION),
            )
            with begin_transaction(registry) as transaction:
                outcome = publish(transaction, run, outcome_of(record), seen, entry)
        outcome = write_report(registry, run, outcome, list, candidate_facts(registry, entry))
    return finish(outcome)

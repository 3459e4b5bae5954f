"""Label only the diffs: export a sample of a trial, and take the labels back."""

from prefect import flow

from churn_core.config import ReviewSettings
from churn_core.findings import finding
from churn_core.flows.ending import finish
from churn_core.flows.naming import named
from churn_core.outcome import DecisionRecord, Outcome
from churn_core.registry.candidate_facts import candidate_facts
from churn_core.registry.connection import open_store
from churn_core.registry.history import History
from churn_core.registry.loading import require_runnable
from churn_core.registry.registered_model import Registry
from churn_core.registry.runs import start_run
from churn_core.registry.trials import load_trial, require_pending, save_answers, trial_transaction
from churn_core.report.run_sections import review_sections
from churn_core.report.wording import outcome_of
from churn_core.tasks.publish import publish
from churn_core.tasks.reporting import write_report
from churn_core.tasks.wlr import read_sheet, run_trial_test

# Of the trial's figures, these come from the whole pool and need no labels.
_POOL_METRICS = (
    "churn",
    "policy_churn",
    "total_churn",
    "served_flag_rate",
    "churn_ratio",
    "plain_churn",
    "eval_rows",
    "diffs",
    "threshold",
    "score_shift",
    "flag_rate",
    "anchor_flag_rate",
    "plain_flag_rate",
)


@flow(
    name="review",
    description="Add labels to the pending trial, and decide it if they suffice.",
    flow_run_name=named("review"),
    persist_result=False,
)
def review(settings: ReviewSettings) -> Outcome:
    """Add labels to the pending trial, and decide it if they suffice.

    Parameters
    ----------
    settings : ReviewSettings
        The flags of `dechurn review`. It needs `model`, and labels in `file` unless `close` is set.

    Returns
    -------
    Outcome
        The decision. It is "needs-labels" while more labels are needed, and "skipped" if the trial was decided before.

    Raises
    ------
    InputError
        If the model has no trial, its trial is void, or the labels conflict with earlier ones.
    DechurnError
        If a server cannot be reached, or a stored version cannot be loaded.

    Examples
    --------
    >>> import churn_core
    >>> from churn_core.config import ReviewSettings
    >>> from churn_core.deployments.running import local_services
    >>> from sklearn.datasets import load_breast_cancer
    >>> frame = load_breast_cancer(as_frame=True).frame
    >>> frame = frame.assign(id=frame.index)
    >>> weak, pool = frame.loc[:300, ["id", "mean texture", "target"]], frame[301:].drop(columns="target")
    >>> frame[["id", "target"]].to_csv("labels.csv", index=False)
    >>> with local_services("review") as flows:
    ...     first = churn_core.train(weak, target="target", id="id", model="labelled", chains=0)
    ...     second = churn_core.train(frame[:301], model="labelled", add="*", eval=pool, operator="none")
    ...     outcome = flows.review(ReviewSettings(file="labels.csv", model="labelled"))
    >>> second.decision, outcome.decision
    ('needs-labels', 'promoted')
    """
    with open_store() as store:
        registry, history = Registry(store, settings.model), History(store, settings.model)
        with trial_transaction(registry) as (transaction, record):
            if record.state == "decided" and (last := record.last_review):
                reason = finding("trial-decided", decision=last.decision).as_reason()
                earlier = history.shown(last).model_dump(include={"model", "metrics", "report"})
                champion = transaction.state.champion
                return finish(
                    outcome_of(
                        DecisionRecord(decision="skipped", findings=[reason], anchor_version=champion, **earlier)
                    )
                )
            start = require_pending(settings.model, record).start
            trial, notes = read_sheet(load_trial(registry, record), settings)
            verdict = trial.verdict(run_trial_test(trial, settings.close))
            if verdict.decision == "promoted":
                require_runnable(registry, start)
            tags = {"trial": start.id, "data_fingerprint": start.data_fingerprint}
            grade_churn = {name: value for name, value in start.metrics.items() if "grade_churn" in name}
            with start_run(store, settings.model, "review", **tags) as run:
                save_answers(registry.records(run.id), trial)
                decided = DecisionRecord(
                    model=settings.model,
                    decision=verdict.decision,
                    findings=list(verdict.findings),
                    ground=verdict.ground,
                    anchor_version=start.anchor_version,
                    run_id=run.id,
                    candidate_run=start.id,
                    metric=trial.terms.standard.metric,
                    positive=trial.terms.standard.positive,
                    metrics=verdict.metrics | {name: start.metrics.get(name) for name in _POOL_METRICS} | grade_churn,
                    checks=list(verdict.checks),
                )
                decided = decided.submitted() if start.require_approval else decided
                outcome = publish(transaction, run, outcome_of(decided.with_notes(*notes)), source=start)
        facts = candidate_facts(registry, start, settings.file, settings.query)
        return finish(write_report(registry, run, outcome, lambda: review_sections(trial, start), facts))

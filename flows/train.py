"""The main flow: launch if there is no champion, else iterate."""

from prefect import flow

from churn_core.config import TrainSettings
from churn_core.evidence.gate import Verdict
from churn_core.flows.candidate import iterate, launch
from churn_core.method.preparation import with_inherited_roles
from churn_core.method.recipe import Recipe
from churn_core.outcome import Outcome
from churn_core.progress import progress
from churn_core.tasks.evaluation import evaluate_churn, run_wlr_test
from churn_core.tasks.load import load_data, resolve_champion
from churn_core.tasks.publish import publish
from churn_core.tasks.store.connection import open_store
from churn_core.tasks.store.registry import Registry
from churn_core.tasks.store.runs import start_run


@flow(name="train", flow_run_name="{settings.model}", persist_result=False)
def train(settings: TrainSettings) -> Outcome:
    """Train the next version of a model, and promote it if it earns that."""
    with open_store() as store:
        registry = Registry(store, settings.model)
        champion = resolve_champion(registry)
        settings = with_inherited_roles(settings, champion)
        recipe = Recipe.of(settings, launch=champion is None)
        prepared = load_data(settings, champion)
        if recipe.chains:
            recipe.perturbation.drop_range(len(prepared.features))
        anchor = champion.version if champion else None
        facts = {"anchor_version": anchor, "data_fingerprint": prepared.fingerprint}
        with start_run(store, settings.model, "train", **facts) as run:
            used: dict[str, object] = {"operator": recipe.operator.name, "chains": recipe.chains, **facts}
            used |= {"alpha": recipe.operator.alpha, "epsilon": recipe.operator.epsilon}
            run.log(params=settings.model_dump(exclude_none=True) | used)
            if champion:
                candidate = iterate(prepared, recipe, settings, champion.model)
            else:
                candidate = launch(prepared, recipe, settings)
            evaluation = evaluate_churn(
                prepared.evaluation, candidate.model, candidate.plain, champion.model if champion else None
            )
            if champion:
                verdict = run_wlr_test(evaluation, settings)
            elif settings.promote == "never":
                verdict = Verdict("held", "--promote never is set, so the first version was not registered.")
            else:
                verdict = Verdict("launched", "There was no champion, so this is the first version.")
            progress().stage("Logging to MLflow")
            run.log_chains(candidate.traces, settings.seed)
            outcome = Outcome(
                model=settings.model,
                decision=verdict.decision,
                reason=verdict.reason,
                anchor_version=anchor,
                chains=recipe.chains,
                run_id=run.id,
                metrics={**evaluation.metrics(), **candidate.metrics, "train_rows": len(prepared.train)},
                notes=[*prepared.notes, *evaluation.cautions()],
            )
            return publish(registry, run, candidate.model, prepared, outcome)

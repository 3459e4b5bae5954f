"""Launch and iterate: the only copy. The estimator, the flows, the benchmark and the backtest all call `build`."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from churn_core.errors import listed
from churn_core.method.calibration import Calibrator, Opinion
from churn_core.method.chain import ChainResult, Consensus, run_chain
from churn_core.method.folds import Fit
from churn_core.method.forecast import forecast, spread
from churn_core.method.operators import Operator
from churn_core.method.perturbation import Draw
from churn_core.method.policy import Policy
from churn_core.method.recipe import Recipe
from churn_core.method.training import TrainingSet
from churn_core.method.tuning import Choice, Tuner
from churn_core.method.workers import SharedSolver, announce_retrain
from churn_core.models.model import Classifier, Model
from churn_core.tables.dataset import Dataset
from churn_core.tables.labels import class_codes


@dataclass(frozen=True, eq=False)
class Candidate:
    model: Classifier
    operator: Operator  # the one that made it: at a launch the chains', and under auto the chosen one
    plain: Model | None  # the plain fit, if one was given, asked for or needed
    chains: Consensus
    metrics: dict[str, float]  # what the chains say, if there is a control
    champion: Classifier | None = None  # on the operators' scale
    choice: Choice | None = None
    remarks: tuple[str, ...] = ()  # on how the learner was treated

    @property
    def keeps_champion(self) -> bool:
        return self.champion is not None and self.operator.keeps_champion

    @property
    def conversion(self) -> str | None:
        """How a foreign champion's output became scores."""
        return getattr(self.champion, "conversion", None)

    @property
    def notes(self) -> list[str]:
        converted = [f"The champion as an anchor: {self.conversion}."] if self.conversion else []
        return [*self.remarks, *([self.choice.explanation] if self.choice else []), *converted]


class Steps:
    """The steps of a build, run in this process. The flow's subclass runs each as a Prefect task."""

    def encode(self, dataset: Dataset, recipe: Recipe) -> TrainingSet:
        return TrainingSet.encode(dataset, recipe.learner, recipe.seed, recipe.habits)

    def fit_plain(self, data: TrainingSet, seed: int) -> Model:
        return data.fit(seed)

    def perturb(self, data: TrainingSet, recipe: Recipe) -> list[tuple[Draw, ...]]:
        """The perturbed training set of every step of every chain."""
        return recipe.perturbation.plan(data, recipe.chains, recipe.length.most, recipe.seed)

    def run_chains(
        self, data: TrainingSet, recipe: Recipe, plans: list[tuple[Draw, ...]], start: np.ndarray | None, rehearse: bool
    ) -> Iterator[ChainResult]:
        """In the order of their plans."""
        solver = SharedSolver(data, recipe)
        with ThreadPoolExecutor(solver.threads) as threads, solver:
            chain = partial(run_chain, solver, recipe.chain_operator, start=start, length=recipe.length)
            yield from threads.map(
                lambda n: chain(plans[n], rehearse=rehearse and recipe.length.rehearses(n)), range(len(plans))
            )

    def validate(self, fits: list[Fit], workers: int) -> list[np.ndarray]:
        return [fit.run() for fit in fits]

    def cross_fit(self, fits: list[Fit], workers: int) -> list[np.ndarray]:
        """For calibration."""
        return [fit.run() for fit in fits]

    def stabilize(
        self,
        data: TrainingSet,
        operator: Operator,
        seed: int,
        anchor: np.ndarray | None,
        champion: Classifier | None,
        plain: Model | None,
    ) -> Classifier:
        """S(anchor, data). The `plain` fit serves where the targets are the labels."""
        if plain is None or (operator.retargets and anchor is not None):
            plain = data.fit(seed, operator.targets(anchor, data.y, len(data.classes), data.boundary))
        return operator.combine(champion, plain) if champion else plain


def build(
    dataset: Dataset,
    recipe: Recipe,
    champion: Classifier | None = None,
    *,
    unseen: np.ndarray | None = None,
    control: Model | bool = False,
    watch: Dataset | None = None,
    steps: Steps | None = None,
) -> Candidate:
    """Launch A* = S(the chains' last models, the data) or, with a champion, iterate B* = S(champion, the data).

    Parameters
    ----------
    unseen : ndarray, optional
        For auto and a flag rate: a mask of the rows that the champion did not train on.
    control : Model or bool
        Whether to make a plain fit beside the candidate, or that fit if it is at hand.
    watch : Dataset, optional
        Held-out rows on which to trace the chains. From a champion, chains only show how the result spreads.
    """
    steps, policy = steps or Steps(), recipe.policy or Policy()
    started, data = time.perf_counter(), steps.encode(dataset, recipe)
    plain = steps.fit_plain(data, recipe.seed) if control is True else control or None
    announce_retrain(time.perf_counter() - started, recipe)
    remarks = data.notes
    if recipe.policy and (recipe.own_cutoff_wins or not policy.cuts) and (own := data.own_cutoff):
        own = own if policy.positive is None else own.on(policy.positive)
        if own.threshold != policy.threshold:
            remarks += (f"The learner has a cut-off of its own, {own.threshold:.4g} on {listed([own.positive])}.",)
        policy = replace(policy, positive=own.positive, threshold=own.threshold, flag_rate=None)
    calibrate = partial(
        Calibrator, policy=policy, seed=recipe.seed, run=partial(steps.cross_fit, workers=recipe.workers)
    )
    calibrator, operator, anchor, choice = calibrate(data), recipe.operator, None, None
    if champion:
        operator.require(champion, dataset.features)
        frame = dataset.view(champion.takes_raw)
        champion = champion.as_anchor(frame, dataset.classes[dataset.codes])
        kept = None if policy.departs_from(champion.cutoff) else champion.cutoff
        champion = policy.applied_to(champion, frame)
        anchor = Opinion(*champion.scores_and_probabilities_for(frame, data.classes), kept)
        calibrator = calibrator.at(champion.boundary_for(data.classes))
        if operator.tunes:
            tuner = Tuner(calibrator.data, champion, anchor, calibrator, unseen=unseen, max_churn=recipe.max_churn)
            choice = tuner.choose(steps.validate(tuner.fits, recipe.workers))
            operator = choice.operator
    elif policy.cuts:
        calibrator = calibrator.at(calibrator.plain.boundary(data.classes))
    data = calibrator.data

    if plain and recipe.policy:
        plain = replace(plain, readout=calibrator.plain)

    chains, metrics = Consensus(recipe.first_only), {}
    if recipe.chains:
        if not champion and not policy.flag_rate and (repeated := data.with_counts_as_rows()) is not data:
            data, calibrator = repeated, calibrate(repeated)
        watched = data.watched_on(watch) if watch else data
        rehearse, start = bool(plain and not champion), anchor.raw if anchor else None
        chains.collect(steps.run_chains(watched, recipe, steps.perturb(watched, recipe), start, rehearse))
        if plain and not champion:
            metrics = forecast(chains.rehearsals, data.decide(plain.head.scores((watched.probe or data).X)))
        elif champion and watch and watched.probe:
            before = class_codes(champion.predict(watch.view(champion.takes_raw)), data.classes)
            metrics = spread(chains.final_classes, before, watched.probe.y)
        if not champion and chains.scores is not None:
            operator, anchor = recipe.chain_operator, Opinion(chains.scores)

    if operator.keeps_champion and champion and not plain:
        plain = steps.fit_plain(data, recipe.seed)
    model = steps.stabilize(data, operator, recipe.seed, anchor.raw if anchor else None, champion, plain)
    if recipe.policy and anchor and operator.retargets:
        model = model.read_out(calibrator.retargeted(operator, anchor))
    elif recipe.policy and anchor and plain and operator.keeps_champion:
        frame = dataset.view(model.takes_raw)
        model = model.read_out(calibrator.blended(operator, anchor, plain, model, frame, unseen))
    elif recipe.policy:
        model = model.read_out(calibrator.plain)
    return Candidate(model, operator, plain, chains, metrics, champion, choice, remarks)

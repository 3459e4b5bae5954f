"""Launch and iterate: the only copy. The estimator, the flows, the benchmark and the backtest all call `build`."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from churn_core.errors import listed
from churn_core.method.calibration import Calibrator
from churn_core.method.chain import ChainResult, Consensus, Start, run_chain
from churn_core.method.folds import Fit
from churn_core.method.forecast import forecast
from churn_core.method.operators import Operator
from churn_core.method.opinion import Opinion
from churn_core.method.perturbation import Draw
from churn_core.method.policy import Policy
from churn_core.method.recipe import Recipe
from churn_core.method.training import TrainingSet
from churn_core.method.tuning import Choice, Tuner
from churn_core.method.workers import SharedSolver, announce_retrain
from churn_core.models.model import Classifier, Model
from churn_core.tables.dataset import Dataset

SAMPLE_ROWS = 5_000


@dataclass(frozen=True, eq=False)
class Candidate:
    model: Classifier
    operator: Operator  # the one that made it: at a launch the chains', and under auto the chosen one
    plain: Model | None  # the plain fit, if one was given, asked for or needed
    chains: Consensus  # of a launch
    metrics: dict[str, float]  # what they say, if there is a control
    data: TrainingSet
    anchor: Opinion | None = None  # on the training rows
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
        self, data: TrainingSet, recipe: Recipe, plans: list[tuple[Draw, ...]], start: Start | None, rehearse: bool
    ) -> Iterator[ChainResult]:
        """In the order of their plans."""
        solver = SharedSolver(data, recipe)
        with ThreadPoolExecutor(solver.threads) as threads, solver:
            chain = partial(
                run_chain, solver, start.operator if start else recipe.chain_operator, start=start, length=recipe.length
            )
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
        sample: pd.DataFrame,
    ) -> Classifier:
        """S(anchor, data). The `plain` fit serves where the targets are the labels."""
        if plain is None or (operator.retargets and anchor is not None):
            plain = data.fit(seed, operator.targets(anchor, data.y, len(data.classes), data.boundary))
        return operator.combine(champion, plain, sample) if champion else plain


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
        Held-out rows on which to trace a launch's chains. Those of a retrain come after it, from `method.spread`.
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
        anchor = Opinion.of(champion, frame, data.classes, kept)
        calibrator = calibrator.at(champion.boundary_for(data.classes))
        if operator.tunes:
            tuner = Tuner(
                calibrator.data,
                champion,
                anchor,
                calibrator,
                unseen=unseen,
                max_churn=recipe.max_churn,
                slack=recipe.slack,
            )
            choice = tuner.choose(steps.validate(tuner.fits, recipe.workers))
            operator = choice.operator
    elif policy.cuts:
        calibrator = calibrator.at(calibrator.plain.boundary(data.classes))
    data = calibrator.data

    if operator.keeps_champion and champion and not plain:
        plain = steps.fit_plain(data, recipe.seed)
    if plain and (recipe.policy or operator.band):
        plain = replace(plain, readout=calibrator.plain)

    chains, metrics = Consensus(recipe.first_only), {}
    if recipe.chains and not champion:
        if not policy.flag_rate and (repeated := data.with_counts_as_rows()) is not data:
            data, calibrator = repeated, calibrate(repeated)
        watched = data.watched_on(watch) if watch else data
        chains.collect(steps.run_chains(watched, recipe, steps.perturb(watched, recipe), None, bool(plain)))
        if plain:
            metrics = forecast(chains.rehearsals, data.decide(plain.head.scores((watched.probe or data).X)))
        if chains.scores is not None:
            operator, anchor = recipe.chain_operator, Opinion(chains.scores)

    raw = any(each.takes_raw for each in (champion, plain) if each)
    sample = dataset.rows(_typical_rows(data) if champion else np.arange(0)).view(raw)
    model = steps.stabilize(data, operator, recipe.seed, anchor.raw if anchor else None, champion, plain, sample)
    if recipe.policy and anchor and operator.retargets:
        model = model.read_out(calibrator.retargeted(operator, anchor))
    elif recipe.policy and anchor and plain and operator.keeps_champion:
        frame = dataset.view(model.takes_raw)
        model = model.read_out(calibrator.blended(operator, anchor, plain, model, frame, unseen))
    elif recipe.policy:
        model = model.read_out(calibrator.plain)
    return Candidate(model, operator, plain, chains, metrics, data, anchor, champion, choice, remarks)


def _typical_rows(data: TrainingSet) -> np.ndarray:
    """Those most like the rows to come."""
    if data.times is not None:
        return data.canonical_order[np.argsort(data.times[data.canonical_order], kind="stable")[-SAMPLE_ROWS:]]
    return data.canonical_order[:: 1 + len(data.y) // SAMPLE_ROWS]

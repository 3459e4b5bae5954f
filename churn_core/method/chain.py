"""The de-churning Markov chain (the paper's section 2.2): one implementation for every caller."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Protocol

import numpy as np

from churn_core.evidence.metrics import ACCURACY, Predictions
from churn_core.learners.solver import Scores
from churn_core.method.model_scores import ModelScores
from churn_core.method.operators import Operator
from churn_core.method.perturbation import Draw
from churn_core.method.training_set import TrainingSet
from churn_core.runtime.decision import Cutoff, DecisionRule
from churn_core.runtime.scores import one_hot, with_both_classes

LIGHT_REHEARSALS = 4


class ChainSolver(Protocol):
    """A training set with a solver's `step` method, which may run in this process or in another."""

    @property
    def data(self) -> TrainingSet: ...

    def step(self, *step: Any) -> Scores: ...


@dataclass(frozen=True)
class ChainLength:
    """How long a chain runs: `most` steps or, with `auto`, until it is stationary.

    A `light` chain fits cheaper, rougher models, since only their mean over many chains is used.
    """

    most: int = 30
    auto: bool = False
    light: bool = False

    @classmethod
    def of(cls, steps: int | str) -> "ChainLength":
        return cls(auto=True) if steps == "auto" else cls(int(steps))

    @property
    def expected(self) -> int:
        return 5 if self.auto else self.most

    def rehearses(self, number: int) -> bool:
        """Return whether chain `number`, counted from 0, also simulates a retrain.

        That needs full-size fits, so only the first few light chains do it.
        """
        return not self.light or number < LIGHT_REHEARSALS

    def __str__(self) -> str:
        return f"{'up to ' if self.auto else ''}{self.most} step{'s' * (self.most > 1)}"


def is_stationary(moves: Sequence[float], alpha: float) -> bool:
    """Return whether a chain has become stationary.

    `moves` are the mean absolute changes of the training rows' scores, from the second step on. Each step keeps a share
    α of the model before it. The chain is stationary once less than a tenth of its first model is left, and its latest
    move is no longer clearly the smallest so far.
    """
    return len(moves) > 1 and alpha ** (len(moves) + 1) < 0.1 and moves[-1] >= 0.9 * min(moves[:-1])


@dataclass(frozen=True)
class Trace:
    """Per step: churn against the step before, and accuracy, on the watched rows.

    The first step's churn is against the champion, or NaN if the chain did not start from one.
    """

    churn: tuple[float, ...]
    accuracy: tuple[float, ...]


@dataclass(frozen=True, eq=False)
class Rehearsal:
    """A simulated retrain from the chain's last draw to the whole training set, which has more rows and features."""

    anchored_churn: float  # between F(K) and S(F(K), T)
    plain: np.ndarray  # what a plain fit on the last draw predicts for the watched rows


@dataclass(frozen=True, eq=False)
class ChainStart:
    """The champion that a retrain's chains start from, with the operator and decision rule that made the candidate."""

    operator: Operator
    train: np.ndarray  # its raw scores on the training rows
    watched: ModelScores
    rule: DecisionRule  # turns the raw scores of a step's fit into probabilities
    cutoff: Cutoff | None


@dataclass(frozen=True, eq=False)
class ChainResult:
    trace: Trace
    final_scores: np.ndarray  # F(K) on the training rows, or on `averaged` probe rows; one column for two classes
    rehearsal: Rehearsal | None
    predictions: Predictions | None = None  # F(K)'s predictions on the probe rows, if the chain began at a champion


def run_chain(
    solver: ChainSolver,
    operator: Operator,
    draws: Sequence[Draw],
    *,
    start: ChainStart | None = None,
    length: ChainLength | None = None,
    rehearse: bool = False,
    on_step: Callable[[int], None] | None = None,
) -> ChainResult:
    """Run one chain, in which F(1) is a plain fit on the first draw and F(t+1) = S(F(t), draw t+1).

    With a `start`, F(1) is anchored on that champion instead, and each step's scores become predictions in the same way
    as the candidate's.
    """
    data = solver.data
    truth = data.probe.y if data.probe else data.y
    rough = bool(length and length.light)
    if data.probe and data.probe.averaged:
        return _plain_fits(solver, draws[: 1 if length and length.auto else None], truth, rough)
    latest_scores = [start.watched] if start else []

    def step(anchor: np.ndarray | None, draw: Draw, light: bool = rough) -> tuple[np.ndarray, np.ndarray]:
        targets = operator.targets(anchor, data.y, len(data.classes), data.boundary)
        scores = solver.step(targets, draw.rows_left_out(data), draw.columns_kept(data), draw.seed, light)
        if not start:
            return scores.train, data.decide(scores.watched)
        fresh = ModelScores(scores.watched, start.rule.probabilities(scores.watched))
        latest_scores[0] = operator.follow(latest_scores[0], fresh)
        return scores.train, latest_scores[0].decided(start.cutoff, data.classes).codes

    scores, predicted = step(start.train if start else None, draws[0])
    first = np.mean(predicted != start.watched.decided(start.cutoff, data.classes).codes) if start else np.nan
    churn, accuracy = [float(first)], [ACCURACY.score(predicted, truth)]
    moves: list[float] = []
    draw = draws[0]
    for done, draw in enumerate(draws[1:], start=1):
        if on_step:
            on_step(done)
        before, anchor = predicted, scores
        scores, predicted = step(scores, draw)
        churn.append(np.count_nonzero(predicted != before) / len(truth))
        accuracy.append(ACCURACY.score(predicted, truth))
        if length and length.auto:
            moves.append(float(np.abs(scores - anchor).mean()))
            if is_stationary(moves, operator.alpha):
                break

    rehearsal = None
    if rehearse:
        launched, launch_predicted = step(scores, draw, light=False) if rough else (scores, predicted)
        retrained = step(launched, Draw(draw.seed + 1), light=False)[1]
        rehearsal = Rehearsal(float((retrained != launch_predicted).mean()), step(None, draw, light=False)[1])
    last = Predictions(predicted, latest_scores[0].probabilities) if start else None
    final = scores[:, 1:].copy() if len(data.classes) == 2 else scores
    return ChainResult(Trace(tuple(churn), tuple(accuracy)), final, rehearsal, last)


def _plain_fits(solver: ChainSolver, draws: Sequence[Draw], truth: np.ndarray, light: bool) -> ChainResult:
    """Fit the labels of each draw, and return the last fit's scores on the probe rows, whose first have a `truth`."""
    data, predicted = solver.data, []
    for draw in draws:
        targets = one_hot(data.y, len(data.classes))
        scores = solver.step(targets, draw.rows_left_out(data), draw.columns_kept(data), draw.seed, light).watched
        predicted.append(data.decide(scores[: len(truth)]))
    churn = [np.count_nonzero(now != before) / max(1, len(truth)) for before, now in pairwise(predicted)]
    trace = Trace((np.nan, *churn), tuple(ACCURACY.score(each, truth) for each in predicted))
    return ChainResult(trace, scores[:, -1 if len(data.classes) == 2 else 0 :].astype(np.float32), None)


class Consensus:
    """Collects chains in order, keeping only the running mean of their last models' scores.

    That mean is the launch's anchor. With `first_only` it is the first chain's, as in the paper.
    """

    def __init__(self, first_only: bool = False) -> None:
        self.first_only = first_only
        self.traces: list[Trace] = []
        self.rehearsals: list[Rehearsal] = []
        self._total: np.ndarray | None = None

    def collect(self, results: Iterable[ChainResult]) -> "Consensus":
        for result in results:
            if self._total is None:
                self._total = result.final_scores.copy()
            elif not self.first_only:
                self._total += result.final_scores
            self.traces.append(result.trace)
            if result.rehearsal:
                self.rehearsals.append(result.rehearsal)
        return self

    @property
    def scores(self) -> np.ndarray | None:
        if self._total is None:
            return None
        return with_both_classes(self._total / (1 if self.first_only else len(self.traces)))

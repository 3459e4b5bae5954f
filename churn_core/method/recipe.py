"""Everything that decides how a version is built, besides its data and its anchor."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from churn_core.method.chain import Length
from churn_core.method.operators import Operator, operator_class
from churn_core.method.perturbation import Perturbation
from churn_core.method.policy import Policy
from churn_core.models.families import make_learner

LAUNCH_CHAINS = 40


@dataclass(frozen=True)
class Recipe:
    learner: Any
    operator: Operator
    seed: int = 0
    chains: range = range(0)  # their numbers, from which their draws follow
    length: Length = field(default_factory=Length)
    perturbation: Perturbation = field(default_factory=Perturbation)
    first_only: bool = False  # launch on the first chain, as the paper does, and not on the mean of all
    max_churn: float | None = None  # auto's budget
    workers: int = 1
    policy: Policy | None = None  # None leaves the scores uncalibrated, which is enough to predict the likelier class

    def __post_init__(self) -> None:
        if self.chains:
            self.operator.for_chains(self.learner)  # it may refuse the learner

    @property
    def chain_operator(self) -> Operator:
        return self.operator.for_chains(self.learner)


def chain_numbers(chains: int | None, operator: Operator, launch: bool) -> range:
    """Unless a number is given, only a launch has chains."""
    return range(LAUNCH_CHAINS * (launch and operator.anchors) if chains is None else chains)


def learner_for(name: str, operators: Iterable[str | None], params: dict[str, Any] | None = None) -> Any:
    """A preset's learner that suits these operators, or the one at an import path."""
    return make_learner(
        name, params, classifier=any(operator_class(each).wants_classifier for each in operators if each)
    )

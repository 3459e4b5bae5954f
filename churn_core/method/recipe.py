"""Everything that decides how a version is built, besides its data and its anchor."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

from churn_core.config import MAX_LOSS
from churn_core.errors import InputError
from churn_core.learners import adapter_for
from churn_core.learners.nesting import final_step
from churn_core.learners.presets import make_learner
from churn_core.method.chain import ChainLength
from churn_core.method.operators import Operator, operator_class
from churn_core.method.perturbation import Perturbation
from churn_core.method.policy import Policy
from churn_core.runtime.input_schema import InputSchema

LAUNCH_CHAINS = 40
FEWEST_LIGHT_CHAINS = 10
FEWEST_AVERAGED_CHAINS = 5  # the mean of fewer is no better than the plain fit, which has all the rows


@dataclass(frozen=True)
class Recipe:
    learner: Any
    operator: Operator
    seed: int = 0
    chains: range = range(0)  # the chains' numbers, which seed their draws
    length: ChainLength = field(default_factory=ChainLength)
    perturbation: Perturbation = field(default_factory=Perturbation)
    first_only: bool = False  # launch on the first chain, as the paper does, and not on the mean of all
    max_churn: float | None = None  # the churn budget for auto
    max_loss: float = MAX_LOSS  # the share of a plain retrain's log loss, and of its cost, that auto may give up
    rebuild: bool = False  # whether nothing of the champion may live on but its scores
    chosen_by: Operator | None = None  # in a refit, what was asked for, such as auto, which chose `operator`
    operator_is_default: bool = False  # whether the owner named no operator, and none of its parameters
    slack: int = 0  # how many steps weaker than usual auto's strongest setting is
    workers: int = 1
    policy: Policy | None = None  # None leaves the scores uncalibrated, which is enough to predict the likelier class
    input_schema: InputSchema | None = None  # the input format of a user's own learner, as far as it is known
    own_cutoff_wins: bool = False  # whether a cut-off inside the learner replaces the policy's, which is inherited

    @property
    def projects(self) -> bool:
        """Whether the result should be one model of the learner's own kind."""
        return (self.chosen_by or self.operator).projects

    @property
    def averages_chains(self) -> bool:
        """Whether the chains' mean should be a retrain's fresh fit, if the learner gains from that."""
        asked = self.chosen_by or self.operator
        return (asked.projects or asked.tunes) and len(self.chains) >= FEWEST_AVERAGED_CHAINS

    @property
    def chain_operator(self) -> Operator:
        return self.operator.for_chains(self.learner)


def operator_for(
    learner: Any, name: str | None, alpha: float | None, epsilon: float | None, band: float | None = None
) -> Operator:
    """Return the operator for these options.

    If none is given, return the paper's operator, or `auto` for a learner that the paper's operator cannot train.
    """
    falls_back = none_given(name, alpha, epsilon, band) and why_no_chains(learner)
    return Operator.for_learner(learner, "auto" if falls_back else name, alpha, epsilon, band)


def none_given(*options: object) -> bool:
    return all(each is None for each in options)


def why_no_chains(learner: Any) -> str | None:
    try:
        Operator.for_learner(learner)
    except InputError as refusal:
        return refusal.cause
    return None


def chain_numbers(chains: int | None, operator: Operator, launch: bool, learner: Any = None) -> range:
    """Return the numbers of the chains to run.

    Unless `chains` is given, only a launch has chains. A launch has none if their operator cannot train `learner`.
    """
    if launch and learner is not None and operator.anchors and why_no_chains(learner):
        return range(0)
    return range(LAUNCH_CHAINS * (launch and operator.anchors) if chains is None else chains)


def length_for(learner: Any, steps: int | str | None, averaged: int) -> ChainLength:
    """Return the chain length: `steps` if given, else the paper's 30 if the learner has a fast solver, else auto.

    `averaged` is the number of chains whose mean will be the anchor.
    """
    length = ChainLength.of(steps or (ChainLength.most if adapter_for(learner).has_fast_solver else "auto"))
    final = final_step(learner)[1]
    return replace(
        length, light=length.auto and averaged >= FEWEST_LIGHT_CHAINS and bool(adapter_for(final).light(final))
    )


def learner_for(name: str, operators: Iterable[str | None], params: dict[str, Any] | None = None) -> Any:
    """Return the preset's learner that suits these operators, or the learner at the import path `name`."""
    wanted = {operator_class(each).wants_classifier for each in operators if each} - {None}
    return make_learner(name, params, classifier=any(wanted) if wanted else None)

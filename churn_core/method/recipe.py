"""The learner, operator and perturbation that a run's settings ask for."""

from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from joblib import cpu_count

from churn_core.config import TrainSettings
from churn_core.errors import InputError
from churn_core.method.chain import Length
from churn_core.method.operators import Operator
from churn_core.method.perturbation import Perturbation
from churn_core.models.learners import make_learner

LAUNCH_CHAINS = 40


@dataclass(frozen=True)
class Recipe:
    learner: Any
    operator: Operator
    perturbation: Perturbation
    chains: int
    length: Length
    workers: int

    @classmethod
    def of(cls, settings: TrainSettings, *, launch: bool) -> "Recipe":
        """Refuses settings that cannot work together."""
        classifier = settings.operator == "diplopia"
        learner = make_learner(settings.learner, settings.hyper_parameters, classifier=classifier)
        operator = Operator.for_learner(learner, settings.operator, settings.alpha, settings.epsilon)
        chains = settings.chains
        if chains is None:
            chains = LAUNCH_CHAINS if launch and operator.name != "none" else 0
        if chains:
            operator.for_chains(learner)
        if settings.dask_address and not find_spec("prefect_dask"):
            raise InputError("--dask-address needs prefect-dask.", 'Install the dask extra: pip install ".[dask]"')
        perturbation = Perturbation(settings.keep_rows, settings.drop_range)
        return cls(learner, operator, perturbation, chains, Length.of(settings.steps), settings.workers or cpu_count())

    @property
    def chain_operator(self) -> Operator:
        return self.operator.for_chains(self.learner)

    def summary(self) -> dict[str, Any]:
        """The settings in force, with defaults filled in."""
        operator = self.operator
        return {"operator": operator.name, "alpha": operator.alpha, "epsilon": operator.epsilon, "chains": self.chains}

"""What the benchmark measures, as small named units that can be saved and resumed."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any

import pandas as pd

from churn_core import __version__
from churn_core.config import BenchmarkSettings
from churn_core.learners.presets import make_learner
from churn_core.method.chain import ChainLength
from churn_core.method.operators import PLAIN, Operator, Rcp
from churn_core.models.formats import FORMAT
from churn_core.progress import progress
from churn_core.run.identity import digest
from churn_core.studies.paper import GRIDS, Case, Record, Split, choose_hyper_parameters
from churn_core.tables.fingerprints import table_fingerprints

USUAL_LEARNERS = ("svm", "forest", "ridge", "stumps", "linear-svm")
RIDGE_CHAINS, OTHER_CHAINS = 40, 1
EPSILONS, ALPHAS = (0.1, 0.3, 0.5, 0.7, 0.9), (0.1, 0.3, 0.5, 0.7, 0.8, 0.9)
SWEEP = sorted({(0.7, epsilon) for epsilon in EPSILONS} | {(alpha, 0.1) for alpha in ALPHAS})


@dataclass(frozen=True, eq=False)
class Job:
    """One data set, learner and split. Its results are kept in `folder`, each under its unit's name."""

    settings: BenchmarkSettings
    table: pd.DataFrame
    fingerprint: str
    dataset: str
    learner: str
    split: int
    folder: Path

    def _saved(self, unit: str, compute: Callable[[], Record]) -> Record:
        identity = (
            __version__,
            self.fingerprint,
            self.learner,
            GRIDS[self.learner],
            self.settings.seed,
            self.split,
            unit,
        )
        path = self.folder / f"{digest(*identity)}.json"
        if not path.exists():
            draft = path.with_suffix(f".{id(self)}.tmp")
            draft.write_text(json.dumps({"format": FORMAT, "unit": unit, "result": compute()}), encoding="utf-8")
            draft.replace(path)
        return json.loads(path.read_text(encoding="utf-8"))["result"]

    def run(self) -> list[Record]:
        split = Split.draw(self.table, self.dataset, self.settings.seed, self.split)
        params = self._saved("hyper-parameters", partial(choose_hyper_parameters, split, self.learner))
        case = cache(lambda classifier: Case(split, make_learner(self.learner, params, classifier=classifier)))
        where = {"dataset": self.dataset, "learner": self.learner, "split": self.split, "params": params}
        records = []
        for method, name, measure in self.units():
            subject = case(method.startswith("diplopia"))
            records.append(where | {"method": method} | self._saved(f"{method} {name}", partial(measure, subject)))
            progress().advance(1)
        return records

    def units(self) -> Iterator[tuple[str, str, Callable[[Case], Record]]]:
        """Yield each measurement's method, a name that is unique within that method, and a function that takes it."""
        settings, learner = self.settings, self.learner
        chains = settings.chains or (RIDGE_CHAINS if learner == "ridge" else OTHER_CHAINS)
        operator, length = Operator.for_learner(make_learner(learner)), ChainLength.of(settings.steps)
        figure_2 = self.dataset == "nomao" and learner in ("ridge", "svm")

        def wanted(method: str, usually: bool = True) -> bool:
            return method in settings.method if settings.method else usually

        def chained(method: str, **options: Any) -> Iterator[tuple[str, str, Callable[[Case], Record]]]:
            return ((method, f"{n} {options}", partial(Case.chain, number=n, **options)) for n in range(chains))

        yield "baseline", "", Case.baseline
        if wanted("rcp") and operator.name == "rcp":
            yield "rcp", "", partial(_one_step, "rcp")
        for name in filter(wanted, ("distill", "carry", "deadband", "auto")):
            yield name, "calibrated" * (name == "auto"), partial(_one_step, name)
        # SVC on doubled rows costs as much as all the SVM's other one-step methods together.
        if wanted("diplopia", learner != "svm"):
            yield "diplopia-baseline", "", Case.baseline
            yield "diplopia", "", partial(_one_step, "diplopia")
        if wanted("mcmc"):
            yield from chained("mcmc", operator=operator, length=length, watched=figure_2)
        if wanted("mcmc-short", learner in ("forest", "boosting")):
            yield from chained("mcmc-short", operator=operator, length=ChainLength.of("auto"))
        if wanted("consensus", learner == "ridge"):
            yield (
                "consensus",
                f"{chains} {length}",
                partial(Case.consensus, chains=chains, operator=operator, length=length),
            )
        if wanted("figure-2", figure_2) and self.split == 0:
            yield from chained("figure-2", operator=PLAIN, length=length, watched=True)
        if wanted("figure-3", (self.dataset, learner) == ("nomao", "svm")) and self.split == 0:
            for alpha, epsilon in SWEEP:
                yield (
                    "figure-3",
                    f"{alpha} {epsilon} {length}",
                    partial(_sweep, Rcp(alpha, epsilon), length),
                )


def jobs_for(settings: BenchmarkSettings, dataset: str, table: pd.DataFrame, folder: Path) -> list[Job]:
    """Return a data set's jobs: one for each learner and split."""
    fingerprint = table_fingerprints(table)[0]
    return [
        Job(settings, table, fingerprint, dataset, learner, split, folder)
        for learner in _learners(settings)
        for split in range(settings.splits)
    ]


def checks_theorems(settings: BenchmarkSettings) -> bool:
    return "theory" in settings.method if settings.method else "ridge" in _learners(settings)


def _learners(settings: BenchmarkSettings) -> list[str]:
    return list(dict.fromkeys(settings.learner or USUAL_LEARNERS))


def _sweep(operator: Operator, length: ChainLength, case: Case) -> Record:
    return case.chain(0, operator, length) | {"alpha": operator.alpha, "epsilon": operator.epsilon}


def _one_step(operator: str, case: Case) -> Record:
    chosen = Operator.for_learner(case.learner, operator)
    return case.iterated(case.calibrated_a if chosen.tunes or chosen.band else case.a, chosen)

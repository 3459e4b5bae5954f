"""How a candidate's churn and gain compare with those of its chains, which differ from it only in their rows."""

from dataclasses import dataclass

import pandas as pd

from churn_core.evidence.metrics import Metric
from churn_core.findings import Finding, finding

FEWEST_CHAINS = 10  # with fewer, the spread over the chains raises no finding
FLUKE = 4.0  # standard deviations


@dataclass(frozen=True, eq=False)
class Stability:
    """The `churn`, `wlr` and `gain` of the candidate and of each chain, against the champion on the same rows.

    `own` holds the candidate's figures, and `chains` has one row per chain.
    """

    own: pd.Series
    chains: pd.DataFrame
    metric: Metric
    averaged: bool = False  # whether the candidate follows the chains' mean, and so varies far less than they do

    @property
    def metrics(self) -> dict[str, float]:
        means, deviations = self.chains.mean().add_prefix("chain_"), self.chains.std().add_prefix("chain_")
        averaged = {"chains_averaged": len(self.chains)} if self.averaged else {}
        return means.to_dict() | deviations.add_suffix("_sd").to_dict() | averaged

    @property
    def _enough(self) -> bool:
        return len(self.chains) >= FEWEST_CHAINS

    @property
    def fluke(self) -> Finding | None:
        """A finding if the candidate loses far more than any chain, or else None.

        The chains had fewer rows to train on, so such a loss means that the candidate's fit went wrong.
        """
        gain, others = self.own["gain"], self.chains["gain"]
        if not (self._enough and gain < min(0, others.min(), others.mean() - FLUKE * others.std())):
            return None
        return finding("worse-than-every-chain", loss=-gain, metric=self.metric.name, chains=len(others))

    def warnings(self, won: bool, max_churn: float | None) -> list[Finding]:
        """Warn of a promotion that other training rows might not have earned."""
        if self.averaged:
            return []
        deviation, found = self.chains.std(), []
        if self._enough and won and 0 < self.own["gain"] < deviation["gain"]:
            found.append(finding("gain-within-spread", spread=deviation["gain"], metric=self.metric.name))
        if self._enough and max_churn is not None and (over := int((self.chains["churn"] > max_churn).sum())):
            found.append(finding("chains-over-max-churn", over=over, chains=len(self.chains)))
        return found

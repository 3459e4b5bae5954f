"""A trial: a frozen pair of models, their diffs in random order, and the labels that have come back."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np
import pandas as pd
from pydantic import BaseModel
from scipy.special import chdtrc

from churn_core.config import GateOptions
from churn_core.errors import InputError, listed
from churn_core.evidence.alarms import recall_collapse
from churn_core.evidence.bounded import Gains
from churn_core.evidence.comparison import NEGLIGIBLE_UNLABELLED, Comparison, DecisionCriteria
from churn_core.evidence.gate import FEWEST_LABELS, Context, Verdict, decide
from churn_core.evidence.guardrails import check_segments, recall_floors
from churn_core.evidence.metrics import ACCURACY
from churn_core.evidence.paired import TestResult, group_numbers
from churn_core.evidence.sides import one_sided
from churn_core.findings import Finding, finding, note
from churn_core.tables.compat import TEXT, with_text

GROUP_DIFFS = "group_diffs"  # how many diffs a sampled one stands for
WEIGHT = "weight"  # a row's weight, relative to the mean over the pool
MAX_DIFFS = 200_000
UNSURE = ""  # the answer of a labeller who looked and could not tell
NOTABLE_UNLABELLED = 0.1  # warn if more than this share of the diffs reached so far has no label


class TrialSettings(BaseModel):
    """The settings and figures that were fixed when the trial began."""

    id_column: str
    target: str
    classes: list[str]
    churn: float  # the upper end of the confidence interval for churn
    gate: GateOptions
    alarms: list[Finding] = []  # from the whole pool, which a review no longer has
    standard: DecisionCriteria = DecisionCriteria()
    neglected: list[str] = []  # the champion's predictions that had next to no labels in the pool
    accept_one_sided: bool = False
    text_ids: bool = False  # the pool stored its ids as text, though they may be digits
    unchanged: dict[str, float] | None = None  # by class: pool rows where both models predict it, divided by the diffs


def sample_order(diffs: pd.DataFrame, groups: pd.Series | None, seed: int) -> pd.DataFrame:
    """Return the diffs in random order, keeping one per group because a group's rows are not independent."""
    order = np.random.default_rng(seed).permutation(len(diffs))
    if groups is not None:
        numbers = pd.Series(group_numbers(groups))
        diffs = diffs.assign(**{GROUP_DIFFS: numbers.map(numbers.value_counts()).to_numpy()})
        order = order[~pd.Series(numbers.to_numpy()[order]).duplicated().to_numpy()]
    return diffs.iloc[order[:MAX_DIFFS]].reset_index(drop=True)


@dataclass(frozen=True, eq=False)
class Trial:
    """The state of a trial: its terms, its diffs and the answers so far.

    `diffs` has `id`, `old`, `new`, and `label` where the pool had one. `answers` are labels by id, in the order that
    they arrived.
    """

    terms: TrialSettings
    diffs: pd.DataFrame
    answers: pd.Series
    fixed_size: int | None = None

    def __post_init__(self) -> None:
        """Normalise the text dtype, which depends on the pandas versions that wrote and read a stored trial."""
        object.__setattr__(self, "diffs", with_text(self.diffs))
        object.__setattr__(self, "answers", self.answers.astype(TEXT).set_axis(self.answers.index.astype(TEXT)))

    @classmethod
    def begin(cls, terms: TrialSettings, diffs: pd.DataFrame) -> "Trial":
        return cls(terms, diffs, pd.Series([], index=pd.Index([], dtype=TEXT), dtype=TEXT))

    @property
    def has_unequal_gains(self) -> bool:
        """Whether wins and losses differ in value, because of row weights or a metric other than accuracy."""
        return self.terms.standard.metric != "accuracy" or WEIGHT in self.diffs

    @property
    def sample(self) -> pd.DataFrame:
        """The diffs that labels are wanted for, in order."""
        return self.diffs[self.diffs["label"].isna()].iloc[: self.fixed_size]

    @property
    def unanswered(self) -> pd.DataFrame:
        return self.sample[~self.sample["id"].isin(self.answers.index)]

    @property
    def labelled(self) -> pd.DataFrame:
        """The labelled diffs, in the order that the test takes them. A fixed sample counts only its own."""
        known = self.answers[(self.answers != UNSURE) & self.answers.index.isin(self.sample["id"])]
        rows = self.diffs.set_index("id").loc[known.index].assign(label=known).rename_axis("id").reset_index()
        return rows if self.fixed_size else pd.concat([self.diffs[self.diffs["label"].notna()], rows])

    @cached_property
    def _evidence(self) -> tuple[pd.DataFrame, Finding | None]:
        """The labelled diffs that the test uses, and a finding if they are one-sided.

        The sequential test remembers an early lead, so after a one-sided batch it cannot take the labels in arrival
        order. It takes them in the trial's random order instead: all of them if nearly every diff is labelled, or else
        those before the first unanswered diff, which are a fair sample.
        """
        labelled = self.labelled
        places = pd.Index(self.diffs["id"]).get_indexer(labelled["id"])
        cause = self._one_sided(labelled)
        if self.fixed_size or self.terms.accept_one_sided:
            return labelled, cause
        if not cause and not any(self._one_sided(labelled[: end + 1]) for end in np.flatnonzero(np.diff(places) < 0)):
            return labelled, None
        in_order = labelled.iloc[np.argsort(places)]
        if not cause and len(labelled) >= (1 - NEGLIGIBLE_UNLABELLED) * len(self.diffs):
            return in_order, None
        answered = (self.diffs["label"].notna() | self.diffs["id"].isin(self.answers.index)).cummin().sum()
        start = in_order[np.sort(places) < answered]
        return (start, None) if len(start) >= FEWEST_LABELS and not self._one_sided(start) else (in_order, cause)

    def _one_sided(self, labelled: pd.DataFrame) -> Finding | None:
        """Return a finding if the labels are one-sided among the diffs up to the last one in `labelled`."""
        rows = self.diffs[["id", "old", "new"]].assign(label=self.diffs["id"].map(labelled.set_index("id")["label"]))
        reached = rows.iloc[: max(np.flatnonzero(rows["label"].notna()), default=len(rows)) + 1]
        return one_sided(self._compared(reached), suspects=self.terms.neglected)

    def on_terms(self, **changes: object) -> "Trial":
        return replace(self, terms=self.terms.model_copy(update=changes))

    def with_answers(self, batch: pd.Series) -> "Trial":
        """Add the answers for diffs. A repeated answer counts once, and a definite one replaces "unsure"."""
        batch = batch[batch.index.isin(self.diffs["id"])]
        given = self.diffs.set_index("id")["label"].dropna()
        definite = pd.concat([given, self.answers, batch]).loc[lambda labels: labels != UNSURE]
        if len(conflicts := definite.groupby(level=0).nunique().loc[lambda distinct: distinct > 1].index):
            first = listed(definite[conflicts[0]].unique())
            raise InputError(
                f"Conflicting labels for {listed(conflicts)}; the first has {first}.",
                "Keep one label for each id. A label that was already counted cannot change. Nothing was recorded.",
            )
        batch = batch.sort_values(ascending=False, kind="stable")  # definite labels before UNSURE
        batch = batch[~batch.index.duplicated() & ~batch.index.isin(given.index)]
        before = self.answers.reindex(batch.index)
        new = batch[before.isna() | ((before == UNSURE) & (batch != UNSURE))]
        in_order = new.reindex(self.diffs["id"][self.diffs["id"].isin(new.index)].to_numpy())
        return replace(self, answers=pd.concat([self.answers.drop(new.index, errors="ignore"), in_order]))

    def test(self, closing: bool = False) -> TestResult:
        """Run the paired test on the labels so far. Pass `closing` if no more labels will come."""
        awaiting, margin = 0 if closing else len(self.unanswered), self.terms.gate.margin
        labelled, cause = self._evidence
        if (known := self._compared(labelled)).counts_wins:
            gains = ACCURACY.gains(known.old, known.new, known.label)
            test = ACCURACY.test_sample(gains, self.terms.churn, margin, awaiting, bool(self.fixed_size))
        else:
            gains, test = self._priced_test(known, margin, awaiting)
        if self.fixed_size and len(self.unanswered):  # the paper's test is valid only once, on the declared sample
            test = TestResult(test.votes, np.nan, 1.0, 1.0, awaiting, objection=finding("fixed-sample-unfinished"))
        elif GROUP_DIFFS in labelled and len(labelled):
            net = float(np.average(gains, weights=labelled[GROUP_DIFFS]))
            test = (replace(test, p_not_worse=1.0) if self.terms.churn * net <= -margin else test).by_group(net)
        notes = [] if cause else self.about_coverage()
        if left := len(self.labelled) - len(labelled):
            notes = [note("uneven-labels-unused", used=len(labelled), unused=left)]
        return replace(test, notes=tuple(notes), one_sided=cause)

    def _compared(self, rows: pd.DataFrame) -> Comparison:
        weight = rows[WEIGHT].to_numpy() if WEIGHT in rows else None
        columns = (rows["old"], rows["new"], rows["label"])
        return Comparison.by_row(self.terms.classes, *columns, table=rows, standard=self.terms.standard, weight=weight)

    def _priced_test(self, known: Comparison, margin: float, awaiting: int) -> tuple[np.ndarray, TestResult]:
        """Return the per-diff gains and their test, for wins and losses that differ in value.

        The bounds on a gain come from all diffs, so they do not depend on the order of labelling.
        """

        def gains_of(rows: Comparison) -> Gains:
            old, new, truth = rows.judged
            return rows.metric.changes(old, new, truth if rows.weight is None else replace(truth, weight=rows.weight))

        pool = gains_of(self._compared(self.diffs.assign(label=self.diffs["old"])))
        gains = replace(gains_of(known), worst=pool.worst, best=pool.best)
        p_value = Gains.p_value if self.fixed_size else Gains.anytime_p_value
        ps = (p_value(each) for each in (gains, -gains, gains.plus(margin / self.terms.churn)))
        test = TestResult(known.win_loss, next(ps), next(ps), next(ps), 0 if self.fixed_size else awaiting)
        test = replace(test, metric=known.metric.name, weighted=known.weight is not None)
        if not known.rows:
            return gains.values, test
        change = known.metric.sign * gains.mean
        return gains.values, replace(test, change={"per_diff": change}, metrics={"change_per_diff": change})

    def verdict(self, test: TestResult) -> Verdict:
        """Apply the gate to `test`, and check the segments if it would promote.

        Limits that need no labels were already checked when the trial began.
        """
        figures = {name: getattr(test.votes, name) for name in ("wins", "losses", "wlr", "p_win")}
        figures |= test.metrics | {"labels": len(self.labelled)}
        test, promote = replace(test, metrics=figures), self.terms.gate.promote
        context = Context(accepts_one_sided=self.terms.accept_one_sided, unanswered=len(self.unanswered))
        context = context if test.one_sided else replace(context, vetoes=self._vetoes())
        gate = partial(decide, test, promote, alarms=self.terms.alarms, context=context)
        if (verdict := gate()).decision != "promoted":
            return verdict
        return gate(list(check_segments(self._compared(self._evidence[0]))))

    def _vetoes(self) -> list[Finding]:
        sample, terms = self._compared(self._evidence[0]), self.terms
        if terms.unchanged is None:
            return []
        unchanged = {name: each * sample.rows for name, each in terms.unchanged.items()}
        collapse = recall_collapse(sample, recall_floors(terms.gate, terms.classes), unchanged)
        return [collapse] if collapse else []

    def about_coverage(self) -> list[Finding]:
        """Return a note if the labels are not simply the start of the random order."""
        wanted = self.diffs[self.diffs["label"].isna()] if len(self.answers) else self.diffs
        has_label = wanted["id"].isin(self.labelled["id"]).to_numpy()
        if not has_label.any():
            return []
        reached = np.flatnonzero(has_label)[-1] + 1
        has_label, direction = has_label[:reached], [wanted["old"][:reached], wanted["new"][:reached]]
        if has_label.all():
            return []
        share = has_label.mean()
        by_direction = pd.Series(has_label, wanted.index[:reached]).groupby(direction).agg(["mean", "size"])
        chi2 = (by_direction["size"] * (by_direction["mean"] - share) ** 2).sum() / (share * (1 - share))
        if len(by_direction) > 1 and chdtrc(len(by_direction) - 1, chi2) < 0.01:
            return [note("labels-favour-a-direction")]
        if 1 - share > NOTABLE_UNLABELLED:
            return [note("labels-skip-diffs", skipped=reached - has_label.sum(), reached=reached)]
        return []

"""The glossary of terms that a reader may not know. A report explains those that it uses."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Term:
    """A glossary entry. If `jargon` is set, it is explained in terminal output as well as in HTML reports."""

    name: str
    pattern: str
    meaning: str
    jargon: bool = False

    @property
    def anchor(self) -> str:
        return "term-" + re.sub(r"\W+", "-", self.name.lower())


# Where two patterns match at one place, the earlier one wins.
TERMS = (
    Term("Churn ratio", "churn ratio", "Churn as a share of a plain retrain's. At 0.5, half as many rows change."),
    Term("Smooth churn", "smooth churn", "The paper's form of churn, which also counts how far scores move."),
    Term("Grade churn", "grade churn", "The share of rows whose risk grade changes."),
    Term("Churn", "churn", "The share of rows whose predicted class changes. It is not about customers who leave."),
    Term("Champion", "champions?", "The version of the model that is in use."),
    Term("Candidate", "candidates?", "The new model, which is put in use only if it passes the test."),
    Term("Plain retrain", "plain (?:retrain|fit)", "The learner trained in the ordinary way, for comparison."),
    Term("Anchoring", "anchor(?:ed|ing)?", "Keeping a new model close to the old one, so that fewer rows change."),
    Term("Label", "label(?:s|led)?", "A row's true outcome."),
    Term("Win, loss", "wins?|losses", "A changed prediction that only the new model gets right; or only the old one."),
    Term("Diff", "(?<!dechurn )diffs?", "A row on which the two models' predictions differ.", jargon=True),
    Term("Flip", "flip(?:s|ped)?", "A change in a row's predicted class. It flips back if it returns a version later."),
    Term("WLR", "WLR", "The win-loss ratio: wins for each loss. Above 1, the new model is ahead.", jargon=True),
    Term("p_win", "p_win", "The chance that labelling 100 changed predictions would prove a gain.", jargon=True),
    Term("p", "p(?= [=≤])", "How often luck alone would give such a result. The smaller it is, the surer the result."),
    Term("Significant", "significant(?:ly)?", "More than luck is likely to explain."),
    Term("Margin", "margin", "The largest loss that you said you could accept."),
    Term("Guardrail", "guardrails?", "A limit that you set, which a new model must respect however good it is."),
    Term("One-sided labels", "one-sided", "Outcomes known mostly for one kind of prediction, such as approved loans."),
    Term("Trial", "trial|pool", "A new model that waits for labels. Its pool is the rows that both models predicted."),
    Term("Chain", "chains?", "A rehearsal: training again on random parts of the data, in one or more steps."),
    Term("Refit", "refit", "The model that passed, trained once more with the rows that it was tested on."),
    Term("Cross-fitted", "cross-fitted", "Each row is scored by a model that was trained without it.", jargon=True),
    Term("Gate", "gate|unless-worse|not-worse", (
        "The rule for promoting. better asks for a proven gain, not-worse for proof that any loss is small, and "
        "unless-worse only that no loss is proven."
    )),
    Term("Operator", "operators?", "A way of anchoring. The stronger it is, the closer it stays to the old model."),
    Term("auto", "auto", "Tries ways of anchoring on the training rows, and picks a strong one that loses little."),
    Term("projected", "projected", "Makes one ordinary model whose probabilities stay near the old model's."),
    Term("carry", "carry(?:-over)?", "Blends scores. At 0.7, they are 70% the old model's and 30% a plain retrain's."),
    Term("deadband", "deadband", "Keeps a row's old probability unless the new one differs by more than a set amount."),
    Term("rcp, diplopia", "rcp|diplopia", (
        "The paper's two ways of anchoring: the new model also learns from the old one's scores, where those are right."
    )),
    Term("distill", "distill", "The new model learns from a mix of the labels and the old model's scores."),
    Term("mcmc", "mcmc|consensus", "Anchors the first version too: on the end of a chain, or on the mean of many."),
    Term("Cut-off", "cut-offs?", "The probability from which a row is flagged."),
    Term("Grade", "grades?", "A band of the predicted probability, which may set a price. 1 is the lowest risk."),
    Term("Swap set", "swap set", "The rows whose decision changes: those newly approved, and those newly declined."),
    Term("Segment", "segments?", "The rows that share a value of a column that was named, such as one region."),
    Term("PSI", "PSI", "The population stability index: how much two distributions differ. 0 means not at all."),
    Term("Log-odds", "log-odds", "A score's own scale. Near a probability of 0.2, 0.1 more adds about 0.016 to it."),
    Term("Flag rate", "flag rate", "The share of rows that the model puts in the flagged class."),
    Term("Balanced accuracy", "balanced accuracy", "The mean of each class's recall, so a rare class counts in full."),
    Term("Cost", r"(?<!would )cost", (
        "Mistakes per row. At a cut-off of 0.1, a missed case counts 0.9 and a false alarm 0.1. Lower is better."
    )),
    Term("Log loss", "log loss", "How far the probabilities are from what happened. Lower is better."),
    Term("AUC", "AUC", "How well the model ranks rows: 0.5 is guessing, and 1 is perfect."),
    Term("Recall", "recall", "Of the rows that truly are of a class, the share that the model finds."),
    Term("Precision", "precision", "Of the rows that the model flags, the share that truly are of that class."),
    Term("Calibration", "calibration", "Whether a probability of 20% comes true 20% of the time."),
    Term("±", "±", "How much a figure varies from one chain or split to the next: one standard deviation."),
)  # fmt: skip
# A word in a file's name, or before a closing quote, is the user's own.
_ANY = re.compile("|".join(rf'(?<![\w-])({term.pattern})(?![\w"-]|\.\w)' for term in TERMS), re.IGNORECASE)


def found_in(text: str) -> list[tuple[Term, int, int]]:
    """Return each use of a glossary term in the text, with its start and end positions.

    >>> [term.name for term, *_ in found_in('The churn of "grade" in pool.csv is that of the pool.')]
    ['Churn', 'Trial']
    """
    return [(TERMS[(match.lastindex or 1) - 1], *match.span()) for match in _ANY.finditer(text)]


def explained(text: str) -> list[str]:
    """Return a line of explanation for each jargon term in the text."""
    return [f"{term.name}: {term.meaning}" for term in dict.fromkeys(t for t, *_ in found_in(text)) if term.jargon]

"""Notes on rows that were predicted with less information than the model was trained on."""

from collections.abc import Iterator

from churn_core.findings import Finding, note
from churn_core.models.categories import near_misses, unseen_categories
from churn_core.runtime.classifier import Classifier
from churn_core.tables.reading import Table

SHOWN_VALUES = 3
ENOUGH_ROWS = 20  # in fewer, a column may be empty by chance


class PredictionNotes:
    """Collects the notes on a file, one batch at a time."""

    def __init__(self, model: Classifier) -> None:
        self.model, self.rows = model, 0
        self.on_reading: dict[Finding, None] = {}
        self._near_misses: dict[Finding, None] = {}
        self._empty = list(model.columns)
        self._unseen: dict[str, list[str]] = {}

    def add(self, table: Table) -> None:
        view = table.view
        self.rows += len(view)
        self.on_reading.update(dict.fromkeys(table.notes))
        self._near_misses.update(dict.fromkeys(near_misses(self.model, view)))
        self._empty = [name for name in self._empty if name in view and view[name].isna().all()]
        for name, values in unseen_categories(self.model, view).items():
            self._unseen[name] = list(dict.fromkeys([*self._unseen.get(name, ()), *values]))[:SHOWN_VALUES]

    def __iter__(self) -> Iterator[Finding]:
        yield from self.on_reading
        yield from self.on_the_model()

    def on_the_model(self) -> Iterator[Finding]:
        yield from self._near_misses
        if self._empty and self.rows >= ENOUGH_ROWS:
            yield note("empty-features", columns=self._empty)
        for name, values in self._unseen.items():
            yield note("unseen-categories", column=name, values=values)


def notes_on_both(old: PredictionNotes, new: PredictionNotes) -> list[Finding]:
    """Merge two models' notes on one file. A note on a model says whether it holds for the old, the new or both."""
    before, now = list(old.on_the_model()), list(new.on_the_model())
    models = dict.fromkeys(before, "old") | {each: "both" if each in before else "new" for each in now}
    return [*old.on_reading | new.on_reading, *(each.with_figures(model=which) for each, which in models.items())]

"""Work out the classes of a comparison from the spellings in its inputs."""

import pandas as pd

from churn_core.evidence.comparison import ROLES
from churn_core.findings import Finding
from churn_core.runtime.names import label_key
from churn_core.tables.compat import TEXT
from churn_core.tables.labels import check_classes, merge_notes, missing_label_markers, relabel
from churn_core.tables.roles import LabelOptions


def class_names(tally: pd.DataFrame, options: LabelOptions, notes: list[Finding]) -> dict[str, str]:
    """Map each spelling to its class, which is named by its commonest spelling in the first input that has it."""
    exact, written = options.exact_labels, pd.concat([tally[role] for role in ROLES]).dropna().drop_duplicates()
    meant = dict(zip(written, relabel(written, options.renames(list(written)), exact), strict=True))
    old, new, labels = (tally["rows"].groupby(tally[role].map(meant)).sum() for role in ROLES)
    predicted = [*old.index, *new.index]
    missing_markers, marker_notes = missing_label_markers(labels.index, predicted, exact)
    labels = labels.drop(missing_markers)
    # Scores in place of classes, or another spelling of them all, would pass for total churn.
    check_classes(old, old.index)
    if len(old) > 1 or len(new) > 1:
        check_classes(new, old.index)
    if len(set(map(label_key, predicted))) > 1:
        check_classes(labels, predicted)
    key, spellings = str if exact else label_key, dict[str, list[str]]()
    for spelling in dict.fromkeys(s for counts in (old, new, labels) for s in counts.nlargest(len(counts)).index):
        spellings.setdefault(key(spelling), []).append(spelling)
    notes += [*marker_notes, *merge_notes(spellings.values())]
    return {found: spellings[key(name)][0] for found, name in meant.items() if name not in missing_markers}


def respelled(rows: pd.DataFrame, names: dict[str, str]) -> pd.DataFrame:
    return rows.assign(**{role: rows[role].map(names).astype(TEXT) for role in ROLES})


def tallied(rows: pd.DataFrame, earlier: pd.DataFrame | None = None) -> pd.DataFrame:
    """Count the `rows` with each combination of old, new and label, and add the `earlier` counts."""
    counted = pd.concat([earlier, rows[ROLES].assign(rows=1)])
    return counted.groupby(ROLES, dropna=False, as_index=False)["rows"].sum()

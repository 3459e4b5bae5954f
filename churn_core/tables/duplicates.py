"""Tell duplicate rows from different rows that happen to have the same values.

A repeated id proves a duplicate. Without ids, it takes a pattern that is unlikely by chance: the whole table repeated,
a long stretch of rows repeated in order, or many repeats of rows with rare values.

A table is "wide" if a row's values almost identify it, and "narrow" if different rows often have the same values.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from churn_core.tables.fingerprints import row_hashes

# How unlikely a pattern must be, in nats. Even a billion rows have too few pairs of stretches to reach it by chance.
SURPRISE = 40.0
STRETCHES = (32, 128, 512)
CROWDED = 0.25  # a table is narrow if it holds more than this share of the possible combinations of values
DISPUTED = 0.05  # it is also narrow if more than this share of its rows are repeated with another label
# A duplicated stretch must have at least this many rows, or this share of all rows.
LONG_IF_WIDE, LONG_IF_NARROW, LONG_SHARE = 64, 512, 0.1
VARIED_COUNTS = 12
MANY_REPEATS = 0.2  # as a share of the rows; real tables can have a tenth
MANY_ROWS = 200  # distinct rows; fewer may just be the values of one category, or a tree's leaves


@dataclass(frozen=True, eq=False)
class Duplicates:
    """Masks of the duplicate rows, by kind of evidence. They leave out the one row of each set that is kept."""

    whole: np.ndarray  # the whole table is repeated
    part: np.ndarray  # a part of the table is repeated
    likely: np.ndarray  # neither an id nor the order shows how the repeats arose
    proven: np.ndarray  # an earlier row has the same id, values and label, or only a later one has a label
    originals: np.ndarray | None = None  # in a wide table: a group number that a row shares with its duplicates

    @property
    def all(self) -> np.ndarray:
        return np.asarray(self.whole | self.part | self.likely)


def find_duplicates(
    frame: pd.DataFrame, target: str, id: str | None = None, serials: Collection[str] = ()
) -> Duplicates:
    """Find the duplicate rows. `serials` are columns whose values may differ in a duplicate, such as row numbers."""
    found = Duplicates(*np.zeros((4, len(frame)), bool))
    content = [name for name in frame if name != target and name not in serials]
    hashes = pd.DataFrame({"content": row_hashes(frame, content, exact=True)})
    if hashes["content"].is_unique:
        return found
    hashes["serial"] = row_hashes(frame, serials, exact=True)
    labelled = frame[target].notna().to_numpy() if target in frame else np.zeros(len(frame), bool)
    hashes["label"] = pd.factorize(frame[target])[0] if target in frame else -1
    if id in frame:
        has_id, rows = frame[id].notna().to_numpy(), _codes(hashes[["content", "serial"]])
        codes = _codes(hashes)
        outdated = has_id & ~labelled & np.isin(rows, rows[labelled])
        found.whole[:] = outdated | (has_id & _beyond(codes, int(np.gcd.reduce(np.bincount(codes)))))
        found.part[:] = has_id & ~found.whole & pd.Series(codes).duplicated().to_numpy()
        repeated = hashes[["content", "label"]].assign(id=frame[id].to_numpy()).duplicated().to_numpy()
        found.proven[:] = outdated | (has_id & repeated)
    wide = _is_wide(frame[content], hashes)
    # In a narrow table, rows with ids of their own are different rows.
    for compared in [hashes, *[hashes.drop(columns="serial")] * bool(serials and wide)]:
        remaining = np.flatnonzero(~found.all)
        codes = _codes(compared.iloc[remaining])
        found.whole[remaining] = whole = _beyond(codes, _times_over(codes, wide))
        remaining, codes = remaining[~whole], codes[~whole]
        found.part[remaining] = _in_stretches(codes, wide)
    remaining = np.flatnonzero(~found.all & labelled)
    # Rows that look alike by chance sometimes differ in their label.
    if wide and len(remaining) and not _disputed(hashes.iloc[remaining]):
        found.likely[remaining] = _rare_repeats(
            frame[content].iloc[remaining], _codes(hashes[["content", "label"]].iloc[remaining])
        )
    return replace(found, originals=_codes(hashes[["content"]])) if wide else found


def _codes(hashes: pd.DataFrame) -> np.ndarray:
    return pd.factorize(pd.util.hash_pandas_object(hashes, index=False))[0]


def _beyond(codes: np.ndarray, times: int) -> np.ndarray:
    """Return a mask of all but the first 1 / `times` of the rows with each code."""
    if times == 1:
        return np.zeros(len(codes), bool)
    return np.asarray(pd.Series(codes).groupby(codes).cumcount().to_numpy() * times >= np.bincount(codes)[codes])


def _disputed(hashes: pd.DataFrame) -> float:
    """Return the share of the distinct labelled rows that are repeated with another label."""
    labels = hashes.loc[hashes["label"] >= 0, ["content", "label"]].drop_duplicates()
    return int(labels["content"].duplicated().sum()) / max(1, len(labels))


def _is_wide(content: pd.DataFrame, hashes: pd.DataFrame) -> bool:
    """Return whether a row's values almost identify it, so that equal rows are unlikely by chance."""
    if _disputed(hashes) > DISPUTED:
        return False
    rows = content[~hashes["content"].duplicated().to_numpy()]
    room = -np.log(len(rows))
    for _, values in rows.items():
        freqs = values.value_counts(normalize=True, dropna=False).to_numpy()
        measured = values.dtype.kind == "f" and 4 * len(freqs) >= len(rows) >= 8 and (values.dropna() % 1).any()
        room -= np.log(freqs @ freqs) * (2 if measured else 1)  # a measurement could have had many more values
        if room > -np.log(CROWDED) and room * len(rows) >= SURPRISE:
            return True
    return False


def _times_over(codes: np.ndarray, wide: bool) -> int:
    """Return how many times the whole table is repeated.

    A narrow table needs more evidence, since a few round counts may be by design.
    """
    counts = np.bincount(codes)
    times = int(np.gcd.reduce(counts))
    unlikely = len(counts) * np.log(times) >= SURPRISE / 3 and len(np.unique(counts)) >= VARIED_COUNTS
    return times if wide or unlikely else 1


def _since_last(codes: np.ndarray) -> np.ndarray:
    """Return how many rows back each code last appeared, or NaN where it is new."""
    return pd.Series(np.arange(len(codes))).groupby(codes, sort=False).diff().to_numpy()


def _in_stretches(codes: np.ndarray, wide: bool) -> np.ndarray:
    """Return a mask of the stretches that repeat earlier rows in order, unless sorting or a cycle explains them."""
    found, windows, length = np.zeros(len(codes), bool), pd.util.hash_array(codes), 1
    for wanted in STRETCHES:
        while length < wanted:
            windows, length = pd.util.hash_array(windows[:-length]) + windows[length:], 2 * length
        if pd.Index(windows).is_unique:
            break
        steps = pd.factorize(codes[:-1] * (codes.max() + 1) + codes[1:])[0]
        surprise = np.append(0, np.log(np.bincount(codes[:-1])[codes[:-1]] / np.bincount(steps)[steps]))
        if wide:
            surprise = np.maximum(surprise, 2.0 * ~(_since_last(codes) < length))
        total = np.append(0, surprise.cumsum())
        starts = np.flatnonzero((_since_last(windows) >= length) & (total[length:] - total[:-length] >= SURPRISE))
        edges = np.bincount(starts, minlength=len(total)) - np.bincount(starts + length, minlength=len(total))
        found |= edges.cumsum()[:-1] > 0
    stretch = np.cumsum(~found)
    long = min(LONG_IF_WIDE if wide else LONG_IF_NARROW, LONG_SHARE * len(codes))
    return found & (np.bincount(stretch, found)[stretch] >= long)


def _rare_repeats(content: pd.DataFrame, codes: np.ndarray) -> np.ndarray:
    """Return a mask of the repeats of rows whose values are unlikely to recur by chance, if there are many of them."""
    repeated = pd.Series(codes).duplicated().to_numpy()
    if repeated.mean() <= MANY_REPEATS or (~repeated).sum() < MANY_ROWS:
        return np.zeros(len(codes), bool)
    values = (pd.factorize(column[~repeated], use_na_sentinel=False)[0] for _, column in content.items())
    surprise = sum((np.log(len(each) / np.bincount(each)[each]) for each in values), np.zeros(1))
    repeated = repeated & (surprise >= 2 * np.log(len(surprise)))[codes]
    return np.asarray(repeated & (repeated.mean() > MANY_REPEATS))

"""Tell rows that arrived twice from rows that merely look alike.

An id proves a copy. Without one, it takes a pattern that chance does not make: every row the same number of times over,
a long stretch again in its order, or many repeats of rows with rare values.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from churn_core.tables.fingerprints import row_hashes

SURPRISE = 40.0  # in nats. Even a billion rows have fewer pairs of stretches than that makes up for.
STRETCHES = (32, 128, 512)
CROWDED = 0.25  # of the combinations of the columns' values; a table that has more of them is narrow
DISPUTED = 0.05  # and so is one in which this share of the rows come again with another label
LONG_IF_WIDE, LONG_IF_NARROW, LONG_SHARE = 64, 512, 0.1  # a copied stretch has so many rows, or this share of all
VARIED_COUNTS = 12
MANY_REPEATS = 0.2  # of the rows; real tables can have a tenth
MANY_ROWS = 200  # that are distinct; fewer may be the values of one category, or a tree's leaves


@dataclass(frozen=True, eq=False)
class Copies:
    """Masks of the rows after the first."""

    whole: np.ndarray  # where all of the table is repeated
    part: np.ndarray  # where a part of it is
    likely: np.ndarray  # where neither an id nor the order shows how the repeats arose
    proven: np.ndarray  # where an earlier row has the same id, values and label, or only a later one has a label
    originals: np.ndarray | None = None  # a number that a row shares with its copies, if values all but identify it

    @property
    def all(self) -> np.ndarray:
        return np.asarray(self.whole | self.part | self.likely)


def find_copies(frame: pd.DataFrame, target: str, id: str | None = None, serials: Collection[str] = ()) -> Copies:
    """`serials` are columns that a copy may have got afresh, such as row numbers."""
    found = Copies(*np.zeros((4, len(frame)), bool))
    content = [name for name in frame if name != target and name not in serials]
    hashes = pd.DataFrame({"content": row_hashes(frame, content, exact=True)})
    if hashes["content"].is_unique:
        return found
    hashes["serial"] = row_hashes(frame, serials, exact=True)
    labelled = frame[target].notna().to_numpy() if target in frame else np.zeros(len(frame), bool)
    hashes["label"] = pd.factorize(frame[target])[0] if target in frame else -1
    if id in frame:
        named, rows = frame[id].notna().to_numpy(), _codes(hashes[["content", "serial"]])
        codes = _codes(hashes)
        outdated = named & ~labelled & np.isin(rows, rows[labelled])
        found.whole[:] = outdated | (named & _beyond(codes, int(np.gcd.reduce(np.bincount(codes)))))
        found.part[:] = named & ~found.whole & pd.Series(codes).duplicated().to_numpy()
        again = hashes[["content", "label"]].assign(id=frame[id].to_numpy()).duplicated().to_numpy()
        found.proven[:] = outdated | (named & again)
    wide = _is_wide(frame[content], hashes)
    # In a narrow table, rows with ids of their own are different rows.
    for compared in [hashes, *[hashes.drop(columns="serial")] * bool(serials and wide)]:
        left = np.flatnonzero(~found.all)
        codes = _codes(compared.iloc[left])
        found.whole[left] = whole = _beyond(codes, _times_over(codes, wide))
        left, codes = left[~whole], codes[~whole]
        found.part[left] = _in_stretches(codes, wide)
    left = np.flatnonzero(~found.all & labelled)
    # Rows that look alike by chance sometimes differ in their label.
    if wide and len(left) and not _disputed(hashes.iloc[left]):
        found.likely[left] = _rare_repeats(frame[content].iloc[left], _codes(hashes[["content", "label"]].iloc[left]))
    return replace(found, originals=_codes(hashes[["content"]])) if wide else found


def _codes(hashes: pd.DataFrame) -> np.ndarray:
    return pd.factorize(pd.util.hash_pandas_object(hashes, index=False))[0]


def _beyond(codes: np.ndarray, times: int) -> np.ndarray:
    """A mask of all but the first 1 / `times` of each pattern's rows."""
    if times == 1:
        return np.zeros(len(codes), bool)
    return np.asarray(pd.Series(codes).groupby(codes).cumcount().to_numpy() * times >= np.bincount(codes)[codes])


def _disputed(hashes: pd.DataFrame) -> float:
    """The share of the distinct labelled rows that come again with another label."""
    labels = hashes.loc[hashes["label"] >= 0, ["content", "label"]].drop_duplicates()
    return int(labels["content"].duplicated().sum()) / max(1, len(labels))


def _is_wide(content: pd.DataFrame, hashes: pd.DataFrame) -> bool:
    """Whether its values all but identify a row."""
    if _disputed(hashes) > DISPUTED:
        return False
    rows = content[~hashes["content"].duplicated().to_numpy()]
    room = -np.log(len(rows))
    for _, values in rows.items():
        shares = values.value_counts(normalize=True, dropna=False).to_numpy()
        measured = values.dtype.kind == "f" and 4 * len(shares) >= len(rows) >= 8 and (values.dropna() % 1).any()
        room -= np.log(shares @ shares) * (2 if measured else 1)  # a measurement could have had many more values
        if room > -np.log(CROWDED) and room * len(rows) >= SURPRISE:
            return True
    return False


def _times_over(codes: np.ndarray, wide: bool) -> int:
    """How often the whole table is there. In a narrow one, a few round counts may be by design."""
    counts = np.bincount(codes)
    times = int(np.gcd.reduce(counts))
    unlikely = len(counts) * np.log(times) >= SURPRISE / 3 and len(np.unique(counts)) >= VARIED_COUNTS
    return times if wide or unlikely else 1


def _since_last(codes: np.ndarray) -> np.ndarray:
    """How many rows back each value last came; NaN where it is new."""
    return pd.Series(np.arange(len(codes))).groupby(codes, sort=False).diff().to_numpy()


def _in_stretches(codes: np.ndarray, wide: bool) -> np.ndarray:
    """A mask of the stretches that came before in the same order, and that sorting or a cycle does not explain."""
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
    """A mask of the repeats of rows whose values chance would hardly bring together again, if there are many."""
    again = pd.Series(codes).duplicated().to_numpy()
    if again.mean() <= MANY_REPEATS or (~again).sum() < MANY_ROWS:
        return np.zeros(len(codes), bool)
    values = (pd.factorize(column[~again], use_na_sentinel=False)[0] for _, column in content.items())
    surprise = sum((np.log(len(each) / np.bincount(each)[each]) for each in values), np.zeros(1))
    again = again & (surprise >= 2 * np.log(len(surprise)))[codes]
    return np.asarray(again & (again.mean() > MANY_REPEATS))

"""Hold out rows that neither the champion nor the candidate has trained on."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from churn_core.findings import Finding, note
from churn_core.tables.compat import is_text
from churn_core.tables.fingerprints import hash_set, row_hashes
from churn_core.tables.row_sample import RowSample, narrowest

FEW_PATTERNS = 200
ENOUGH_OF_A_CLASS = 20  # evaluation rows
MAX_NEW_ROWS_HELD_OUT = (
    1 / 3
)  # the share of the champion's unseen rows to hold out; the candidate must learn from the rest
FAR_OFF = 2.5  # a hold-out this many times larger or smaller than asked is not what was asked for


@dataclass(frozen=True)
class RowKey:
    """What identifies a row: its values in `columns`.

    A table with few distinct rows would put whole patterns on one side of a split, so there
    the key is `numbered`: it also includes each row's number among the repeats of its pattern.
    """

    columns: tuple[str, ...]
    numbered: bool = False

    @classmethod
    def from_values(cls, frame: pd.DataFrame, columns: Iterable[str], target: str) -> "RowKey":
        names = tuple(sorted(dict.fromkeys(columns), key=str.casefold))
        enough = min(FEW_PATTERNS, len(frame) / 2)
        few = all(len(hash_set(row_hashes(rows, names))) < enough for rows in (frame[: 10 * FEW_PATTERNS], frame))
        return cls((*names, target), True) if few else cls(names)

    def fits(self, frame: pd.DataFrame) -> bool:
        return all(name in frame for name in self.columns)

    def hashes(self, frame: pd.DataFrame) -> np.ndarray:
        hashes = row_hashes(frame, self.columns)
        if not self.numbered:
            return hashes
        repeat = pd.Series(hashes).groupby(hashes).cumcount()
        return hashes ^ row_hashes(pd.DataFrame({"repeat": repeat + 1}), ["repeat"])


@dataclass(frozen=True)
class Fingerprints:
    """The rows that one version trained on and held out, under one key."""

    key: RowKey
    trained: np.ndarray
    held: np.ndarray

    def find(self, frame: pd.DataFrame) -> np.ndarray:
        """Return masks of the trained and of the held rows. Before format 3, an id such as 1001.0 kept its ".0"."""
        found, (id, *others) = self._masks(frame), self.key.columns
        if not others and is_text(frame[id]):
            rows = np.flatnonzero(~found.any(axis=0) & frame[id].str.isdecimal().eq(True).to_numpy())
            found[:, rows] = self._masks(frame[[id]].iloc[rows] + ".0")
        elif others:
            for rows, respelled in self._with_na_respelled(frame, found[0] | found[1]):
                found[:, rows] |= self._masks(respelled) & ~found[:, rows].any(axis=0)
        return found

    def _with_na_respelled(self, frame: pd.DataFrame, found: np.ndarray) -> Iterator[tuple[np.ndarray, pd.DataFrame]]:
        """Yield rows as an earlier export may have had them, since missing text is NA in some and empty in others."""
        rows = np.flatnonzero(~found | self.key.numbered)  # a repeat's number depends on all rows
        table = frame[list(self.key.columns)].iloc[rows]
        texts = {name: words for name, words in table.items() if is_text(words)}
        if masked := {name: words.mask(is_na) for name, words in texts.items() if (is_na := words == "NA").any()}:
            yield rows, table.assign(**masked)
        if filled := {name: words.fillna("NA") for name, words in texts.items() if words.isna().any()}:
            yield rows, table.assign(**filled)

    def _masks(self, frame: pd.DataFrame) -> np.ndarray:
        hashes = pd.Series(self.key.hashes(frame))
        return np.array([hashes.isin(self.trained), hashes.isin(self.held)])


@dataclass(frozen=True)
class RowMemory:
    """A version's record of its rows, under each key that a later file may still have, best first."""

    own: tuple[Fingerprints, ...]
    inherited: tuple[Fingerprints, ...] = ()  # of older versions inside the model that used another key
    complete: bool = True  # False once the model contains another whose training rows are unknown
    samples: tuple[RowSample, ...] = ()  # if it trained on a cluster, only the rows within these are recorded

    @classmethod
    def record(cls, frame: pd.DataFrame, held: np.ndarray, keys: Iterable[RowKey]) -> "RowMemory":
        hashed = {key: key.hashes(frame) for key in dict.fromkeys(keys)}
        return cls(tuple(Fingerprints(key, hash_set(h[~held]), hash_set(h[held])) for key, h in hashed.items()))

    def key_for(self, frame: pd.DataFrame) -> RowKey | None:
        """Return the best key that `frame` has the columns for."""
        return next((each.key for each in self.own if each.key.fits(frame)), None)

    def recall(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
        """Return masks of the rows that were only trained on, and of those that were only held out."""
        trained, held, perhaps_trained = self.recall_apart(frame)
        return trained | perhaps_trained, held

    def recall_apart(self, frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Like `recall`, with a third mask for rows that count as trained on only since they are outside a sample."""
        best = [each for each in self.own if each.key.fits(frame)][:1]
        trained, held = found = np.zeros((2, len(frame)), bool)
        for each in (*best, *(each for each in self.inherited if each.key.fits(frame))):
            found |= each.find(frame)
        unknown = np.zeros(len(frame), bool)
        if self.samples and trained.any():  # so the table has old rows, and any row that is not recorded may be one
            unknown = np.any([each.leaves_unknown(frame) for each in self.samples], axis=0)
        return trained & ~held, held & ~trained & ~unknown, unknown & ~trained & ~held

    def renamed(self, names: Mapping[str, str]) -> "RowMemory":
        """Rename the keys' columns. The hashes stay valid, since they depend on values and not on column names."""

        def under_new_names(each: Fingerprints) -> Fingerprints:
            return replace(each, key=replace(each.key, columns=tuple(names.get(c, c) for c in each.key.columns)))

        own, inherited = (tuple(map(under_new_names, each)) for each in (self.own, self.inherited))
        return replace(self, own=own, inherited=inherited, samples=tuple(each.renamed(names) for each in self.samples))

    def including(self, older: "RowMemory | None") -> "RowMemory":
        """Return a record that also counts as trained the rows of an older version that this model contains."""
        if older is None:
            return replace(self, complete=False)
        before = {each.key: each.trained for each in older.own}
        merged = (replace(p, trained=hash_set(p.trained, before.get(p.key, p.trained))) for p in self.own)
        first = older.own[0]
        other_key = [replace(first, held=first.held[:0])] if first.key != self.own[0].key else []
        samples = narrowest((*self.samples, *older.samples))
        return RowMemory(tuple(merged), (*older.inherited, *other_key), older.complete, samples)


def hold_out(
    frame: pd.DataFrame,
    key: RowKey,
    share: float,
    *,
    group: str | None = None,
    time: str | None = None,
    memory: RowMemory | None = None,
    codes: np.ndarray | None = None,
    of_new_rows: bool = False,
    originals: np.ndarray | None = None,
) -> tuple[np.ndarray, list[Finding]]:
    """Return a mask of the evaluation rows, and notes if the split is not as requested.

    A row's side follows from its hash, so it stays there as the file is reordered or grows.
    With `time`, the newest rows are held out instead, whatever their `group`. The champion's `memory` overrides both:
    what it trained on is never evaluated on. Given the rows' class `codes`, and without `time`, a rare class
    that chance left short gets its share. With `of_new_rows`, up to a third of the rows that the champion did not
    train on are held out. Rows with the same number in `originals` are duplicates, and stay on one side.
    """
    hashes, group = key.hashes(frame), None if time else group
    if originals is not None:
        hashes = pd.Series(hashes).groupby(originals).transform("min").to_numpy()
    if group:
        hashes = np.where(frame[group].isna(), hashes, row_hashes(frame, [group]))
    trained, held_before = memory.recall(frame) if memory else np.zeros((2, len(frame)), bool)
    if group or originals is not None:
        trained, held_before = (pd.Series(hashes).isin(hashes[rows]).to_numpy() for rows in (trained, held_before))
    among = np.flatnonzero(~trained) if of_new_rows and trained.any() else np.arange(len(frame))
    if len(among) < len(frame):
        larger = min(MAX_NEW_ROWS_HELD_OUT, share * len(frame) / max(1, len(among)))
        share = larger if time else max(share, larger)
    held, notes = np.zeros(len(frame), bool), list[Finding]()
    if len(among):
        held[among], notes = _drawn(hashes[among], frame[time].iloc[among] if time else None, share, bool(group))
    if not group and not time:
        held = held | held_before
    held = held & ~trained
    if codes is not None and not time:
        held = _with_rare_classes(held, hashes, codes, share, ~trained)
    return held, notes


def _drawn(
    hashes: np.ndarray, times: pd.Series | None, share: float, grouped: bool
) -> tuple[np.ndarray, list[Finding]]:
    notes, held = [], hashes / 2.0**64 < share
    if times is not None:
        held = _newest(times, share, None)
        if _far_off(held, share):
            held = _newest(times, share, hashes)
            notes.append(note("tied-times", time=times.name, holdout=share))
    if (grouped or times is not None) and _far_off(held, share):
        notes.append(note("few-groups", held_out=held.mean(), holdout=share))
    return held, notes


def _with_rare_classes(
    held: np.ndarray, hashes: np.ndarray, codes: np.ndarray, share: float, free: np.ndarray
) -> np.ndarray:
    """Top up the hold-out for each rare class that is short of rows.

    Its `free` rows with the next lowest hashes are added, together with their duplicates or groups.
    """
    counts = np.bincount(codes)
    due = np.minimum(np.round(share * counts), ENOUGH_OF_A_CLASS).astype(int)
    lacking = due - np.bincount(codes[held], minlength=len(counts))
    for code in np.flatnonzero((lacking > 0) & is_rare(counts)):
        chosen = np.sort(hashes[(codes == code) & free & ~held])[: lacking[code]]
        more = held | (np.isin(hashes, chosen) & free)
        # Large groups could take most of the table, or of the class, out of training.
        if not _far_off(more, share) and more[codes == code].mean() <= (1 + share) / 2:
            held = more
    return held


def is_rare(counts: np.ndarray) -> np.ndarray:
    """Return a mask of the classes that have rows, but under half as many as the average class."""
    return (counts > 0) & (counts < counts.sum() / np.count_nonzero(counts) / 2)


def _far_off(held: np.ndarray, share: float) -> bool:
    return not share / FAR_OFF <= held.mean() <= min(share * FAR_OFF, (1 + share) / 2)


def _newest(times: pd.Series, share: float, groups: np.ndarray | None) -> np.ndarray:
    """Return a mask of about the newest `share` of the rows.

    A group is never split, and without groups nor are rows with equal times.
    """
    rank = times.rank(method="dense").fillna(0).to_numpy()
    if groups is not None:
        latest = pd.Series(rank).groupby(groups).transform("max")
        rank = pd.DataFrame({"latest": latest, "group": groups}).groupby(["latest", "group"]).ngroup()
    values, counts = np.unique(rank, return_counts=True)
    if len(values) < 2:
        return np.zeros(len(times), bool)
    newer_share = counts[::-1].cumsum()[::-1][1:] / len(times)
    return np.asarray(rank >= values[1:][np.abs(newer_share - share).argmin()])

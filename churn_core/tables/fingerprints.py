"""Hashes of rows and tables. Stored models depend on these values, so they must never change."""

import hashlib
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from churn_core.runtime.conventions import Conventions
from churn_core.runtime.names import Schema
from churn_core.tables.compat import TEXT
from churn_core.tables.frames import read_frame

# Text is slow to hash, so its codes and digests are kept for as long as its Arrow array, which cannot change.
_DIGESTS: dict[int, tuple[np.ndarray, np.ndarray]] = {}


def _mix(values: np.ndarray) -> np.ndarray:
    """Apply the SplitMix64 finalizer, in place."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        values ^= values >> np.uint64(shift)
        values *= np.uint64(factor)
    values ^= values >> np.uint64(31)
    return values


def _column_hashes(values: pd.Series, exact: bool) -> np.ndarray:
    if values.dtype.kind == "M":
        return _mix(values.to_numpy("datetime64[us]", copy=True).view(np.uint64))
    if values.dtype.kind in "fiub":
        numbers = values.to_numpy(np.float64) + 0.0  # -0.0 becomes 0.0
        if not exact:
            with np.errstate(over="ignore"):
                numbers[:] = numbers.astype(np.float32)
        numbers[np.isnan(numbers)] = np.nan
        return _mix(numbers.view(np.uint64))
    if values.dtype != TEXT:
        codes, digests = _digests(values)
        return digests[codes]
    if (key := id(text := values.array.__arrow_array__())) not in _DIGESTS:
        _DIGESTS[key] = _digests(values)
        weakref.finalize(text, _DIGESTS.pop, key, None)
    codes, digests = _DIGESTS[key]
    return digests[codes]


def _digests(values: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    codes, distinct = pd.factorize(values)
    digests = bytearray()
    for text in distinct.to_numpy(object):
        digests += hashlib.blake2b(text.encode(), digest_size=8).digest()
    return codes.astype(np.min_scalar_type(-1 - len(distinct))), _mix(np.frombuffer(digests + bytes(8), dtype="<u8"))


def row_hashes(frame: pd.DataFrame, columns: Iterable[str], *, exact: bool = False) -> np.ndarray:
    """Return one 64-bit hash per row, over `columns` in the order given.

    Unless `exact`, numbers are rounded to seven digits, so a row keeps its hash when a file is saved
    with less precision.
    """
    hashes = np.zeros(len(frame), dtype=np.uint64)
    for name in columns:
        hashes += np.uint64(0x9E3779B97F4A7C15)
        hashes += _column_hashes(frame[name], exact)
        _mix(hashes)
    return hashes


def hash_set(*parts: np.ndarray) -> np.ndarray:
    """Return the distinct hashes of all `parts`, sorted. `np.unique` takes tens of times as long on NumPy 2.3."""
    hashes = np.sort(np.concatenate(parts))
    return np.delete(hashes, np.flatnonzero(hashes[1:] == hashes[:-1]))


def table_fingerprints(frame: pd.DataFrame) -> tuple[str, str]:
    """Return two digests of a table's content: one that depends on the order of the rows, and one that does not."""
    columns = sorted(frame.columns)
    hashes = row_hashes(frame, columns, exact=True)
    header = "\0".join(columns).encode()
    ordered, unordered = (hashlib.sha256(header + rows.tobytes()) for rows in (hashes, np.sort(hashes)))
    return ordered.hexdigest()[:16], unordered.hexdigest()[:16]


@dataclass(frozen=True, eq=False)
class RowFilter:
    """The hashes of the rows that an estimator trained on."""

    schema: Schema
    hashes: np.ndarray
    conventions: Conventions = field(default_factory=Conventions)
    carried: tuple["RowFilter", ...] = ()  # of older versions inside the model that hashed other columns

    @classmethod
    def of(cls, frame: pd.DataFrame, schema: Schema, conventions: Conventions) -> "RowFilter":
        return cls(schema, hashes=hash_set(row_hashes(frame, schema)), conventions=conventions)

    def unseen(self, frame: pd.DataFrame) -> np.ndarray | None:
        """Return a mask of the rows that are certainly new, or None if `frame` lacks the columns to tell."""
        if not set(self.schema) <= set(frame):
            return None
        new = self._lacks(row_hashes(read_frame(frame, self.schema, self.conventions), self.schema))
        return np.all([new, *(mask for older in self.carried if (mask := older.unseen(frame)) is not None)], axis=0)

    def _lacks(self, hashes: np.ndarray) -> np.ndarray:
        return ~pd.Series(hashes).isin(self.hashes).to_numpy()

    def including(self, older: "RowFilter") -> "RowFilter":
        """Return a filter that also counts as seen the rows of an older version that this model contains."""
        if list(older.schema.items()) == list(self.schema.items()) and type(older) is type(self):
            return replace(self, hashes=hash_set(self.hashes, older.hashes), carried=older.carried)
        return replace(self, carried=(*older.carried, replace(older, carried=())))

    def renamed(self, names: Mapping[str, str]) -> "RowFilter":
        return replace(
            self,
            schema={names[name]: kind for name, kind in self.schema.items()},
            conventions=renamed_conventions(self.conventions, names),
            carried=tuple(older.renamed(names) for older in self.carried),
        )


def renamed_conventions(conventions: Conventions, names: Mapping[str, str]) -> Conventions:
    styles = {(names.get(column, column), mark): style for (column, mark), style in conventions.styles.items()}
    return replace(conventions, styles=styles)

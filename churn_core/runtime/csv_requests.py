"""Read a request in CSV as `dechurn predict` reads a file."""

import csv
import io
import re

import numpy as np
import pandas as pd

from .classifier import Classifier
from .columns import MAX_CELL_BYTES, Column, Columns, find_columns
from .conventions import Conventions
from .errors import InputError
from .numbers import PLAIN
from .quoting import quotes_all_text, quotes_header, with_doubled_quotes
from .specs import PANDAS_NA
from .values import Array, array_of, matches, objects, text_array

TRUTHS = {form(str(truth)): truth for truth in (True, False) for form in (str, str.upper, str.lower)}
NOT_A_PLAIN_NUMBER = {".": r"[^-+.\deE ]|\d +\d", ",": r"[^-+.,\deE ]"}  # by the decimal mark
_QUOTED_OR_BARE_NA = re.compile(r'("(?:[^"]|"")*+")|(?<![^,\n])NA(?![^,\r\n])')


def columns_of_csv(text: str, model: Classifier) -> Columns:
    header, *rows = _records(text, model.conventions)
    columns = {}
    for name, place in zip(model.columns, find_columns(model.columns, header), strict=True):
        column = Column(name, objects([row[place] for row in rows]))
        columns[name] = _as_from_a_file(column, model) if model.takes_raw else column
    return Columns(columns, len(rows))


def _records(text: str, conventions: Conventions) -> list[list[str]]:
    header, _, rows = next(with_doubled_quotes(iter([text.removeprefix("\ufeff") + "\n"]))).partition("\n")
    if conventions.bare_na and not conventions.bare_text and quotes_header(header) and quotes_all_text(rows):
        rows = _QUOTED_OR_BARE_NA.sub(lambda found: found[1] or '""', rows)  # as R writes a missing value
    csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_BYTES))
    try:
        records = list(filter(None, csv.reader(io.StringIO(f"{header}\n{rows}", newline=""))))
        if len(lengths := sorted(set(map(len, records)))) != 1:
            raise csv.Error(f"its lines have from {lengths[0]} to {lengths[-1]} values" if lengths else "it is empty")
    except csv.Error as error:
        raise InputError(
            f"Cannot read the request: {error}.", "Send a header and rows of equal length, separated by commas."
        ) from error
    return records


def _as_from_a_file(column: Column, model: Classifier) -> Column:
    """Give a column of text the two forms that the file reader gives to a model with code of the user's."""
    kind, conventions = model.schema.get(column.name), model.conventions
    loaded = column.read(kind or "text", conventions)
    point, comma, empty = (conventions.styles.get((column.name, mark)) for mark in (".", ",", ""))
    missing, decimal = set(PANDAS_NA) - ({""} if empty == "text" else set()), "," if "," in (point, comma) else "."
    words = objects([None if word in missing or word.strip() in conventions.na else word for word in column.raw])
    return Column(column.name, _as_pandas_reads(words, loaded, kind == "text", decimal), loaded)


def _as_pandas_reads(words: np.ndarray, loaded: np.ndarray, is_text: bool, decimal: str) -> Array:
    present = words[pd.notna(words)]
    if loaded.dtype.kind == "f" and not matches(present, NOT_A_PLAIN_NUMBER[decimal]).any():
        whole = (np.abs(loaded) < 2**53).all() and not matches(present, "[.,eE]").any()
        return loaded.astype(np.int64) if whole else loaded
    if len(present) and all(word in TRUTHS for word in present):
        return array_of(pd.Series(words).map(TRUTHS))
    if not is_text and all(map(PLAIN.fullmatch, present)):
        whole = matches(map(str, words), r"^-?\d{1,19}$").all() and all(abs(int(word)) < 2**63 for word in words)
        return words.astype(np.int64 if whole else float)
    return text_array(words, words)

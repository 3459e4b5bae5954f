"""Find cells that a spreadsheet would run as formulas, and write workbooks in which none is run."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from churn_core.errors import InputError, listed
from churn_core.tables import limits
from churn_core.tables.compat import TEXT

FORMULA_START = r"\s*[=+\-@＝＋－＠]"
_NO_FORMULA = r"\s*([-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?%?|[-+=@])\s*"  # a number, or a sign by itself


def formulas_in(frame: pd.DataFrame) -> list[str]:
    """Return the headers and cells that a spreadsheet would take for formulas, if it opened them as delimited text."""
    texts = [frame.columns, *(cells for _, cells in frame.items() if cells.dtype.kind == "O")]
    words = pd.concat([pd.Series(each).astype(TEXT) for each in texts], ignore_index=True)
    words = words[words.str.match(FORMULA_START, na=False)]
    return list(words[~words.str.fullmatch(_NO_FORMULA)])


def write_workbook(path: Path, frames: Iterator[pd.DataFrame]) -> None:
    """Write an xlsx workbook. Text is stored as text, so it stays exact and is never run as a formula."""
    import openpyxl  # slow to import, and seldom needed
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    book, rows = openpyxl.Workbook(write_only=True), 1
    sheet = book.create_sheet()

    def stored(value: Any) -> Any:
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        if len(value) > limits.MAX_WORKBOOK_CHARACTERS or ILLEGAL_CHARACTERS_RE.search(value):
            raise _too_much(f"the cell {listed([value[:40]])}, which is too long or has a control character")
        cell = WriteOnlyCell(sheet, value)
        cell.data_type = "s"
        return cell

    try:
        for number, frame in enumerate(frames):
            if (rows := rows + len(frame)) > limits.MAX_WORKBOOK_ROWS:
                raise _too_much(f"more than {limits.MAX_WORKBOOK_ROWS:,} rows")
            header = [frame.columns] if number == 0 else []
            for row in (*header, *frame.astype(object).itertuples(index=False)):
                sheet.append(list(map(stored, row)))
    finally:
        book.save(path)  # which also removes openpyxl's own temporary file


def _too_much(what: str) -> InputError:
    return InputError(f"A workbook cannot hold {what}.", "Write a .csv or .parquet file.")

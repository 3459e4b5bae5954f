"""Read delimited text a few megabytes at a time.

Arrow parses each chunk in which every line is one complete row. The csv module parses the others, so every
row keeps its line number.
"""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from churn_core.errors import InputError
from churn_core.findings import Finding, note
from churn_core.runtime.names import fold
from churn_core.runtime.quoting import quotes_all_text, quotes_header, with_doubled_quotes
from churn_core.tables.footers import is_footnote
from churn_core.tables.layout import SAMPLE_ROWS, Block, Layout, Request, Row, data_rows, find_layout
from churn_core.tables.limits import MAX_ROW_BYTES
from churn_core.tables.text import Text

_ONE_COLUMN = "\x1f"
_END = "\x1e"
_QUOTED_NA = "\x1dNA"  # tells a quoted NA from an unquoted one, once the quotes are gone
_BLANK_LINES, _COMMENT_LINES = note("blank-lines"), note("comment-lines")  # made once, however many lines there are


def read_delimited(text: Text, file: str, request: Request) -> Iterator[Block]:
    """Read blocks of text cells under the file's column names."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_ROW_BYTES))
    text.rewrite(with_doubled_quotes)
    skipped, sep = request.options.skip_rows or 0, request.options.sep
    lines = io.StringIO(text.pending).readlines()[skipped:]
    if lines and (declared := re.fullmatch(r'"?sep=(.)"?\W*', lines[0])):
        sep, skipped, lines = sep or declared[1], skipped + 1, lines[1:]
    sep = sep or _find_separator(lines, request)
    if sep not in (",", "\t", _ONE_COLUMN, request.options.sep):
        request.notes.append(note("separator", separator=sep))
    dialect: dict[str, Any] = {"delimiter": sep, "skipinitialspace": True}
    reader = csv.reader(_trimmed(lines, sep), **dialect)
    sample = [(row, reader.line_num) for row in itertools.islice(reader, SAMPLE_ROWS)]
    layout = find_layout([row for row, _ in sample], file, request)
    above = sample[layout.start - 1][1] if layout.start else 0
    text.pending = "".join(lines[above:])
    nullable = _columns_with_bare_na(layout, [row for row, _ in sample], lines[: above + 1000], above, request)
    del lines
    parser = _Parser(text, layout, dialect, file, request, line=skipped + above + 1)
    if not nullable:
        return data_rows(map(parser.parse, text.chunks()), layout, request.notes)
    chunks = (re.sub(rf'(?<![^\n{re.escape(sep)}])"NA"', f'"{_QUOTED_NA}"', chunk) for chunk in text.chunks())
    blocks = data_rows(map(parser.parse, chunks), layout, request.notes)
    return (_without_bare_na(block, nullable, request.notes) for block in blocks)


def _columns_with_bare_na(
    layout: Layout, sample: list[Row], lines: list[str], above: int, request: Request
) -> set[str]:
    """Return the columns in which an unquoted NA means missing.

    These are all columns in a file that R wrote, and otherwise the label or id columns whose other values are quoted.
    """
    names, rows = {n: name for n, name in enumerate(layout.names) if name}, "".join(lines[above:])
    if request.bare_na and quotes_header("".join(lines[:above])):
        request.bare_text = request.bare_text or not quotes_all_text(rows)
        if not request.bare_text:
            return set(names.values())
    body = [row for row in sample[layout.start :] if len(row) == len(layout.names)]
    values = {
        name: {row[n] for row in body} - {"NA", ""} for n, name in names.items() if fold(name) in request.verbatim
    }
    return {name for name, distinct in values.items() if distinct and all(f'"{value}"' in rows for value in distinct)}


def _without_bare_na(block: Block, nullable: set[str], notes: list[Finding]) -> Block:
    columns = dict(zip(block.cells.column_names, block.cells.columns, strict=True))
    for name, cells in columns.items():
        if name in nullable and pc.any(bare := pc.equal(cells, "NA")).as_py():
            cells = pc.if_else(bare, "", cells)
            notes.append(note("unquoted-na"))
        columns[name] = pc.replace_substring(cells, _QUOTED_NA, "NA")
    return replace(block, cells=pa.table(columns))


def _find_separator(lines: list[str], request: Request) -> str:
    sample = [line for line in lines[:SAMPLE_ROWS] if line.strip()]
    sample = sample[:1] + [line for line in sample[1:] if not line.startswith("#")]
    if sample[1:] and "," not in sample[0] and all(re.fullmatch(r"-?\d+(,\d+)?\s*", x) for x in sample[1:]):
        return _ONE_COLUMN  # with decimal commas
    scores: dict[str, tuple[int, bool, int]] = {}
    for sep in "\t;,| " if sample else "":
        rows = list(csv.reader(_trimmed(sample, sep), delimiter=sep, skipinitialspace=True))
        width, count = Counter(len(row) for row in reversed(rows)).most_common(1)[0]
        hits = max(map(request.hits, rows[:50]))
        if sep == " ":
            numbers = sum(bool(re.fullmatch(r"-?[\d.]+(e[-+]\d+)?", cell)) for cell in rows[-1])
            tabular = hits > 1 or numbers > 1 or (numbers > 0 and width > 2)
            plausible = not scores and tabular and count >= len(rows) - sample[0].startswith('"')  # R's header is short
        else:
            plausible = sum(len(row) > 1 for row in rows) * 2 > len(rows) or len(rows[0]) > 1
        if plausible and (width > 1 or sep != " "):
            scores[sep] = (hits, width > 1, count)
    if scores and not (max(scores.values())[0] == 0 and request.hits(sample[:1])):
        return max(scores, key=scores.__getitem__)
    return _ONE_COLUMN


def _trimmed(lines: Iterable[str], sep: str) -> Iterable[str]:
    return (line.strip() + "\n" for line in lines) if sep == " " else lines


def _is_well_quoted(text: str, dialect: dict[str, Any]) -> bool:
    unpadded = re.sub(rf'" +(?=[\n{re.escape(dialect["delimiter"])}])', '"', text)
    try:
        list(csv.reader(io.StringIO(unpadded), strict=True, **dialect))
    except csv.Error:
        return False
    return True


class _Parser:
    """Turns chunks of text into blocks, keeping count of lines."""

    def __init__(
        self, text: Text, layout: Layout, dialect: dict[str, Any], file: str, request: Request, line: int
    ) -> None:
        self.text, self.layout, self.dialect, self.file = text, layout, dialect, file
        self.notes, self.line = request.notes, line
        self.sep, self.width = dialect["delimiter"], len(layout.names)
        self.named = max(number + 1 for number, name in enumerate(layout.names) if name)

    def parse(self, chunk: str) -> Block:
        count = chunk.count("\n")
        cells = self._regular(chunk, count)
        if cells is None:
            cells, lines = self._irregular(chunk)
        else:
            lines = np.arange(self.line, self.line + count)
            self.line += count
        return Block(cells, lines, self.file, "line", self.sep)

    def _is_padded(self, chunk: str) -> bool:
        """Return whether spaces after a separator are padding to skip, rather than part of the cells."""
        return self.sep == " " or ('"' in chunk and f'{self.sep} "' in chunk)

    def _regular(self, chunk: str, count: int) -> pa.Table | None:
        if self._is_padded(chunk):
            return None
        names = [str(number) for number in range(self.width)]
        # A quote left open swallows this extra row, which the count below then misses.
        data = (chunk + _END + self.sep * (self.width - 1) + "\n").encode()
        try:
            cells = pyarrow.csv.read_csv(
                pa.BufferReader(data),
                pyarrow.csv.ReadOptions(column_names=names, block_size=len(data) + 1, use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=self.sep),
                pyarrow.csv.ConvertOptions(check_utf8=False, column_types=dict.fromkeys(names, pa.large_string())),
            )
        except pa.ArrowInvalid:
            return None
        return cells[:count] if len(cells) == count + 1 else None

    def _irregular(self, chunk: str) -> tuple[pa.Table, np.ndarray]:
        lines = io.StringIO(chunk).readlines()
        count = len(lines)

        def overflow() -> Iterator[str]:
            for line in iter(self.text.line, ""):
                lines.append(line)
                yield line
            yield _END

        dialect: dict[str, Any] = self.dialect | {"skipinitialspace": self._is_padded(chunk)}
        reader = csv.reader(_trimmed(itertools.chain(lines[:], overflow()), self.sep), **dialect)
        rows, numbers = list[Row](), []
        while (start := reader.line_num) < count:
            try:
                row = next(reader)
            except csv.Error as error:
                raise self._open_quote(self.line + start) from error
            if reader.line_num > start + 1 and not _is_well_quoted(
                "".join(lines[start : reader.line_num]), self.dialect
            ):
                raise self._open_quote(self.line + start)
            if len(row) == self.width or self._fits(row, self.line + start, rows[-3:]):
                rows.append(row)
                numbers.append(self.line + start)
        self.line += reader.line_num
        return self.layout.table(rows), np.array(numbers, int)

    def _fits(self, row: Row, line: int, above: list[Row]) -> bool:
        """Return whether to keep a row of unusual length. Refuse one whose cells may have shifted."""
        if not "".join(row).strip():
            if self.width == 1:
                self.notes.append(_BLANK_LINES)
            return self.width == 1
        if len(row) < self.named and (row[0].lstrip().startswith("#") or is_footnote(row, above)):
            self.notes.append(_COMMENT_LINES)
            return False
        if len(row) >= self.named and not "".join(row[self.width :]).strip():
            return True
        advice = "Put quotes around values that hold the separator"
        if len(row) < self.named:
            advice = "Complete or remove the line, since the file may have been cut short"
        raise InputError(
            f"{self.file}, line {line}: {len(row)} cell(s) where the table has {self.named} "
            f'("{self.sep.join(row)[:60]}").',
            f"{advice}. If the table was misjudged, pass --sep or --skip-rows.",
        )

    def _open_quote(self, line: int) -> InputError:
        return InputError(
            f"{self.file}, line {line}: a quote opens and is not properly closed.",
            'Close it, and write a quote inside a quoted value as "".',
        )

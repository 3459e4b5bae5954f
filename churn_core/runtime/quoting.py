"""What a delimited file's quotes say of the program that wrote it."""

import re
from collections.abc import Iterator

_SEPARATORS = ",;\t| "
_DOUBLED, _ESCAPED = r'"(?:[^"]|"")*+"', r'"(?:[^"\\]|\\.)*+"'
# A line whose quotes all enclose whole cells, by either rule.
_ROWS = [re.compile(rf'(?:(?<![^{_SEPARATORS}]){cell}(?![^{_SEPARATORS}])|[^"]++)*+') for cell in (_DOUBLED, _ESCAPED)]
_NEEDLESS = re.compile(rf'(^|[{_SEPARATORS}])"[\w .-]+"($|[{_SEPARATORS}])')
_BARE_WORD = re.compile(r"(?<![\w.+-])(?!(?:NA|NaN|Inf|inf|TRUE|FALSE|true|false|UTC)\b)[^\W\d_]")


def quotes_header(header: str) -> bool:
    """Say whether a name is quoted that needs no quotes, as R quotes all text."""
    return bool(_NEEDLESS.search(header.rstrip().rpartition("\n")[2].lstrip("\ufeff")))


def quotes_all_text(rows: str) -> bool:
    """Say whether all text is quoted. If so, NA with no quotes is a missing value, and "NA" is Namibia."""
    return not _BARE_WORD.search(re.sub(r'"[^"]*("|\Z)', "", rows))


def with_doubled_quotes(chunks: Iterator[str]) -> Iterator[str]:
    """Yield whole lines, in which a quote that Spark or MySQL has escaped with a backslash is doubled instead."""
    escapes = None
    for chunk in chunks:
        if escapes is None and '\\"' in chunk:
            lines = [line for line in chunk.split("\n") if '\\"' in line][:200]
            fits = {tuple(bool(row.fullmatch(line)) for row in _ROWS) for line in lines}
            escapes = False if (True, False) in fits else True if (False, True) in fits else None
        if escapes:
            if re.sub(r"\\.", "", chunk).count('"') % 2:  # it ends within a cell
                chunk += next(chunks, "")
            chunk = re.sub(_ESCAPED, _doubled, chunk, flags=re.DOTALL)
        yield chunk


def _doubled(cell: re.Match[str]) -> str:
    return re.sub(r'\\(["\\\n])', lambda escaped: escaped[1].replace('"', '""'), cell[0])

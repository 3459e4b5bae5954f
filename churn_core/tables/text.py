"""Decode a file's bytes into lines of text."""

import codecs
import io
import itertools
import re
from collections.abc import Callable, Iterator
from typing import Any

import chardet
import filetype

from churn_core.errors import InputError
from churn_core.findings import note
from churn_core.tables.layout import Request
from churn_core.tables.limits import MAX_ROW_BYTES

CHUNK_BYTES = 4 << 20
_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
_CODE_PAGES = ["cp1252", "cp1250", "cp1251", "cp932", "gb18030", "cp949", "big5"]
# On a few words chardet scores Windows' code pages almost alike, and would read "España" as "Espańa".
_PRIOR = {"cp1252": 1.8}
_FOREIGN_WORD = re.compile(rb"(?<![A-Za-z])[A-Za-z]+[\x80-\xff][\x40-\xff]*|[\x80-\xff][\x40-\xff]+")


def detect_encoding(data: bytes) -> str | None:
    """Return the likeliest encoding, or None if the data is not text.

    A table's digits and separators mislead chardet, so it is given only the words with non-ASCII bytes.
    """
    if b"\0" in data[:4096] and filetype.guess(data):
        return None
    wide = b"\0" in data[:12] or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    sample = data[:12] if wide else b"\n".join(list(dict.fromkeys(_FOREIGN_WORD.findall(data)))[:2000])
    found = chardet.detect_all(
        sample, True, include_encodings=_UNICODE + _CODE_PAGES, empty_input_encoding="cp1252", compat_names=False
    )
    return max(found, key=lambda guess: guess["confidence"] * _PRIOR.get(guess["encoding"] or "", 1))["encoding"]


class Text:
    """A file's text, handed out in whole lines that end in a line feed. `pending` is read but not yet handed out."""

    def __init__(self, stream: Any, file: str, request: Request) -> None:
        self._file, self._request = file, request
        self._pieces = self._whole_lines(self._decoded(stream, request.options.encoding))
        self._lines = io.StringIO()  # the rest of a chunk whose first lines were asked for one by one
        self.pending = next(self._pieces, "").lstrip("\ufeff")

    def chunks(self) -> Iterator[str]:
        """Return the rest of the text, a few megabytes at a time."""
        return itertools.chain([self._take()], iter(self._take, ""))

    def rewrite(self, change: Callable[[Iterator[str]], Iterator[str]]) -> None:
        """Pass all of the text through a filter, before any is handed out."""
        self._pieces = change(itertools.chain([self.pending], self._pieces))
        self.pending = next(self._pieces)

    def _take(self) -> str:
        chunk, self.pending = self.pending or self._lines.read() or next(self._pieces, ""), ""
        return chunk

    def line(self) -> str:
        if line := self._lines.readline():
            return line
        self._lines = io.StringIO(self._take())
        return self._lines.readline()

    def _decoded(self, stream: Any, encoding: str | None) -> Iterator[str]:
        """Yield decoded text. The first non-ASCII chunk settles the encoding, as code pages agree on ASCII."""
        decoder = None
        while data := stream.read(CHUNK_BYTES):
            if decoder is None and not encoding and data.isascii() and b"\0" not in data[:12]:
                yield data.decode()
                continue
            if decoder is None:
                data += stream.readline(1 << 16)  # to the end of a word
                decoder = self._decoder(encoding or detect_encoding(data), guessed=not encoding)
            yield decoder.decode(data)
        yield decoder.decode(b"", True) if decoder else ""

    def _decoder(self, encoding: str | None, guessed: bool) -> codecs.IncrementalDecoder:
        if encoding is None:
            raise InputError(
                f"{self._file} is not a table in a format that dechurn reads.",
                "Save it as CSV, Parquet, Feather, JSON Lines or xlsx. If it is text, pass --encoding.",
            )
        if not encoding.lower().startswith("utf"):
            if guessed:  # a few rows say less about the code page than the model's training table did
                encoding = self._request.code_page or encoding
                self._request.notes.append(note("encoding", encoding=encoding))
            self._request.code_page = encoding
        try:
            return codecs.getincrementaldecoder(encoding)()
        except LookupError as error:
            raise InputError(f'"{encoding}" is not an encoding.', "Try --encoding cp1252.") from error

    def _whole_lines(self, pieces: Iterator[str]) -> Iterator[str]:
        newlines, held = io.IncrementalNewlineDecoder(None, translate=True), ""
        for piece, following in itertools.pairwise(itertools.chain(pieces, [None])):
            held += newlines.decode(str(piece).replace("\0", ""), final=not following)
            if held.find("\n", 0, MAX_ROW_BYTES) < 0 and len(held) > MAX_ROW_BYTES:
                raise InputError(
                    f"{self._file} has a line of more than {MAX_ROW_BYTES >> 20} MiB.",
                    "Check that it is a table with one row a line.",
                )
            lines, _, held = held.rpartition("\n") if following else (held.rstrip("\n\x1a"), "", "")
            if lines:
                yield lines + "\n"

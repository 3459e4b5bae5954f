"""Find the files behind a path, folder, glob or URL, and open them decompressed."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

import filetype
import fsspec
import pyarrow as pa

from churn_core.errors import DechurnError, InputError, listed
from churn_core.findings import Finding, note
from churn_core.masking import remember_url
from churn_core.runtime.masking import MASK, without_credentials
from churn_core.tables import limits
from churn_core.tables.downloads import Download, download, once
from churn_core.tables.listing import is_hidden, list_files
from churn_core.tables.options import ReadOptions
from churn_core.tables.queries import run_query
from churn_core.tables.schemes import is_database

QUERY_ON = "the query on "
_TABLE_NAME = re.compile(r"\.(csv|tsv|parquet|pq|feather|arrows?|ipc|orc|avro|jsonl|ndjson|xlsx|dta)(\.\w+)?$", re.I)
_STAMP_KEYS = ("size", "mtime", "LastModified", "last_modified", "updated", "ETag", "etag")
_DECOMPRESSORS: dict[str, Any] = {
    "gz": gzip.open,
    "bz2": bz2.open,
    "xz": lzma.open,
    "zst": partial(pa.CompressedInputStream, compression="zstd"),
    "lz4": partial(pa.CompressedInputStream, compression="lz4"),
}


@dataclass
class Part:
    """One file of a table. ``partition`` holds the ``key=value`` folders above it."""

    filesystem: Any
    path: str
    name: str
    partition: dict[str, str] = field(default_factory=dict)
    download: Download | None = None  # keeps the temporary file
    texts: tuple[str, ...] = ()  # the columns that its source declares to be text
    digits: tuple[str, ...] = ()  # the `texts` that look like numbers

    def __post_init__(self) -> None:
        self._stamp = self._current_stamp()
        # A pipe can be read only once, and a table may need a second pass.
        self._piped = Path(self.path).read_bytes() if self._stamp is None else None

    def _current_stamp(self) -> list[object] | None:
        self.filesystem.invalidate_cache(self.path)
        info = self.filesystem.info(self.path)
        if "file" in self.filesystem.protocol and not Path(self.path).is_file():
            return None
        return [info.get(key) for key in _STAMP_KEYS]

    def check_unchanged(self) -> None:
        """Raise if the file is no longer the one that was found."""
        if self._stamp and not (self.filesystem.exists(self.path) and self._current_stamp() == self._stamp):
            raise DechurnError(
                f"{self.name} changed while it was being read.",
                "Wait until it is completely written, then run the command again.",
            )

    @contextmanager
    def open(self) -> Iterator[Any]:
        """Open the content as a binary stream with ``peek``."""
        with ExitStack() as stack:
            file = self.filesystem.open(self.path, "rb") if self._piped is None else io.BytesIO(self._piped)
            stack.enter_context(file)
            packing = getattr(filetype.archive_match(file.read(64)), "extension", "")
            member = self._unzip(stack.enter_context(zipfile.ZipFile(file))) if packing == "zip" else None
            file.seek(0)
            content = _DECOMPRESSORS[packing](file) if packing in _DECOMPRESSORS else member or file
            stack.callback(content.close)
            yield io.BufferedReader(_Metered(content, self.name, file), 1 << 16)

    def _unzip(self, archive: zipfile.ZipFile) -> Any:
        """Open an archive's only file. Return None for a workbook, which is an archive too."""
        if "xl/workbook.xml" in archive.namelist():
            if sum(member.file_size for member in archive.infolist()) > limits.MAX_WORKBOOK_BYTES:
                raise InputError(
                    f"{self.name} unpacks to more than {limits.MAX_WORKBOOK_BYTES >> 30} GiB.",
                    "Save the sheet as CSV.",
                )
            return None
        names = _tables_among([name for name in archive.namelist() if not name.endswith("/")])
        if len(names) != 1:
            raise InputError(
                f"{self.name} is an archive of {len(names)} files: {listed(names)}.",
                "Unpack it and name one table. Save other kinds of spreadsheet as xlsx or CSV.",
            )
        return archive.open(names[0])


class _Metered(io.RawIOBase):
    """A stream that stops once compressed content has grown past the limits."""

    def __init__(self, content: Any, name: str, file: Any) -> None:
        self._content, self._name, self._file = content, name, file
        self._packed, self._bytes_read = content is not file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return not self._packed

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        return self._content.seek(offset, whence)

    def tell(self) -> int:
        return self._bytes_read if self._packed else self._content.tell()

    def _allowed(self) -> int:
        """Return how many bytes may be unpacked, given the compressed bytes read so far.

        A large decompression bomb is thus refused as early as a small one.
        """
        by_ratio = max(self._file.tell() * limits.MAX_EXPANSION, limits.EXPANSION_CHECKED_FROM_BYTES)
        return min(by_ratio, limits.MAX_DECOMPRESSED_BYTES)

    def readinto(self, buffer: Any) -> int:
        data = self._content.read(len(buffer))
        buffer[: len(data)] = data
        self._bytes_read += len(data)
        if self._packed and data and self._bytes_read > (allowed := self._allowed()):
            raise InputError(
                f"{self._name} unpacks to more than {allowed >> 20:,} MiB, the limit for its size.",
                "If that is expected, unpack it first.",
            )
        return len(data)


def display_name(source: str | Path) -> str:
    """Name a source for messages, without the password or token that a URL may carry."""
    text = str(source)
    if "://" in text:
        text = re.sub(rf"//[^/]*@|[?#]{re.escape(MASK)}.*", "/", without_credentials(text))
    return QUERY_ON * is_database(source) + (PurePosixPath(text).name or text)


def find_parts(source: str | Path, notes: list[Finding], options: ReadOptions) -> list[Part]:
    """List a source's files, sorted by name."""
    name, url = display_name(source), "://" in remember_url(str(source))
    if str(source).lower().startswith(("http://", "https://")):
        body = download(str(source), name)
        return [Part(fsspec.filesystem("file"), str(body.path), name, download=body)]
    if is_database(source):
        if not options.query:
            raise InputError(
                f"{source} is no kind of file that dechurn can open, and there is no query for it as a database.",
                "Check the URL, or give its SQL with --query; for a second table, with that table's own flag, such as "
                "--eval-query.",
            )
        rows = once(run_query, str(source), options.query, name, options.query_timeout)
        return [
            Part(fsspec.filesystem("file"), str(rows.path), name, download=rows, texts=rows.texts, digits=rows.digits)
        ]
    shown = name if url else source
    try:
        if url:
            filesystem, root = fsspec.core.url_to_fs(str(source))
        else:
            filesystem, root = fsspec.filesystem("file"), Path(source).expanduser().absolute().as_posix()
    except (ImportError, ValueError) as error:
        raise InputError(f"Cannot open {name}: {error}", "Install its fsspec package, or copy it here.") from error
    if filesystem.exists(root) and not filesystem.isdir(root):
        return [Part(filesystem, root, name)]
    steps = re.finditer(r"[^/]*[*?\[][^/]*", root)  # a folder that exists is not a pattern, whatever its name
    wild = next((step for step in steps if not filesystem.isdir(root[: step.end()])), None)
    pattern = root[wild.start() :] if wild else ""
    if not filesystem.isdir(root := root[: wild.start()] if wild else root):
        raise InputError(f"{shown} does not exist.", "Check the path.")
    found = list_files(filesystem, root, pattern, notes)
    paths = {path.removeprefix(root).lstrip("/"): path for path in found}
    tables = _tables_among(list(paths))
    if not tables:
        raise InputError(f"{shown} has no files to read.", "Check the path.")
    if others := sorted(paths.keys() - tables):
        notes.append(note("other-files", files=others))
    return [Part(filesystem, paths[path], path, _partition(path)) for path in tables]


def holds_file(source: str, file: Path) -> bool:
    """Return whether the source is the local `file`, has it among its parts, or is a database stored in it."""
    if is_database(source):
        paths = [re.sub(r"^file:|\?.*", "", source.partition(":///")[2])]
    elif "://" in source and not source.startswith("file://"):
        paths = []
    else:
        paths = [part.path for part in find_parts(source, [], ReadOptions())]
    return file.is_file() and any(Path(path).is_file() and file.samefile(path) for path in paths)


def _partition(path: str) -> dict[str, str]:
    pairs = re.findall(r"([^/=]+)=([^/]*)/", re.sub("=(__HIVE_DEFAULT_PARTITION__|NULL)/", "=/", path))
    return {unquote(key): unquote(value) for key, value in pairs}


def _tables_among(paths: list[str]) -> list[str]:
    visible = [path for path in paths if not is_hidden(path)]
    return [path for path in visible if _TABLE_NAME.search(path)] or visible

"""Fetch an HTTP source whole, into a temporary file, before any of it is read."""

import os
import re
import ssl
import tempfile
import weakref
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from churn_core.errors import DechurnError, InputError, told
from churn_core.tables import limits

T = TypeVar("T")
_DENIED = "Check the URL's user name, password or token. A signed URL may have expired."
_REMEDIES = {401: _DENIED, 403: _DENIED, 404: "Check the URL."}
_TRY_AGAIN = "Check the server and the network, then run again. Nothing of it was used."
# gzip, bzip2, xz, zstd, lz4, zip and xlsx, Parquet, Feather, and a JSON array
_MARKS_ITS_END = re.compile(rb"\x1f\x8b|BZh\d|\xfd7zXZ|\(\xb5/\xfd|\x04\x22M\x18|PK\x03\x04|PAR1|ARROW1|\s*\[\s*\{")
_kept: list[dict[object, Any]] = []
_system_authorities = cache(ssl.create_default_context)  # unlike httpx's, these include a company's own CAs


class Download:
    """A response's body, in a file that lasts as long as this object."""

    def __init__(self) -> None:
        descriptor, name = tempfile.mkstemp(prefix="dechurn-")
        os.close(descriptor)
        self.path = Path(name)
        weakref.finalize(self, self.path.unlink, missing_ok=True)


@contextmanager
def downloading_once() -> Iterator[None]:
    """Cache downloads within this block, so that each URL or query is fetched only once."""
    _kept.append({})
    try:
        yield
    finally:
        _kept.pop()


def download(url: str, name: str) -> Download:
    """Download a URL to a temporary file. Messages show `name` in place of the URL."""
    return once(_fetch, url, name)


def once(fetch: Callable[..., T], *arguments: str) -> T:
    kept, key = _kept[-1] if _kept else {}, (fetch, *arguments)
    if key not in kept:
        kept[key] = fetch(*arguments)
    return kept[key]


def _fetch(url: str, name: str) -> Download:
    import httpx  # slow to import, and seldom needed

    body, seconds = Download(), limits.MAX_SILENCE_SECONDS
    try:
        with (
            body.path.open("wb") as file,
            httpx.stream(
                "GET",
                url,
                headers={"Accept-Encoding": "identity"},
                follow_redirects=True,
                timeout=seconds,
                verify=_system_authorities(),
            ) as response,
        ):
            _require_success(response.status_code, httpx.codes.get_reason_phrase(response.status_code), name)
            if (packed := response.headers.get("Content-Encoding", "").lower()) in ("deflate", "br"):
                raise InputError(
                    f"The server sent {name} packed with {packed}, though it was asked not to.",
                    "Have it send the file plain or gzipped, or download it first.",
                )
            # If it is gzipped anyway, the file reader unpacks it: httpx misses truncation and has no size limit.
            file.writelines(response.iter_raw())
        if not ("Content-Length" in response.headers or "chunked" in response.headers.get("Transfer-Encoding", "")):
            _require_marked_end(body.path, name)
    # httpx's exceptions are not chained, since they quote the URL or parts of it.
    except (httpx.InvalidURL, httpx.UnsupportedProtocol, UnicodeError):
        raise InputError(
            f"The URL of {name} is not valid.", "Check it. In a password, write / as %2F, ? as %3F and # as %23."
        ) from None
    except httpx.TimeoutException:
        raise DechurnError(f"Cannot download {name}: the server was silent for {seconds:g} s.", _TRY_AGAIN) from None
    except httpx.ConnectError as error:
        raise DechurnError(
            f"Cannot download {name}: no connection to its server ({told(error)}).",
            "Check the URL's host and port, and that the server is up.",
        ) from None
    except (httpx.RemoteProtocolError, httpx.ReadError) as error:
        raise DechurnError(f"The download of {name} was cut short ({told(error)}).", _TRY_AGAIN) from None
    except httpx.HTTPError as error:
        raise DechurnError(f"Cannot download {name}: {told(error)}.", _TRY_AGAIN) from None
    return body


def _require_marked_end(path: Path, name: str) -> None:
    """Refuse a download unless its file format would reveal truncation.

    A response that ends when the connection closes looks complete wherever it is cut off.
    """
    with path.open("rb") as file:
        if not _MARKS_ITS_END.match(file.read(64)):
            raise InputError(
                f"The server sent {name} with neither a length nor chunks, so it may be cut short unseen.",
                "Have it send a Content-Length, or serve the table gzipped or as Parquet. Nothing of it was used.",
            )


def _require_success(status: int, meaning: str, name: str) -> None:
    """Refuse any status but 200 and 203. Other successes, such as 206 Partial Content, are not the whole file."""
    if status not in (200, 203):
        kind = InputError if 400 <= status < 500 and status not in (408, 429) else DechurnError
        remedy = _REMEDIES.get(status, "Check the URL." if kind is InputError else _TRY_AGAIN)
        raise kind(f"Cannot download {name}: the server answered {status} {meaning}.", remedy)

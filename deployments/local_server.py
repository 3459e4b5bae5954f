"""Code that the processes of the local Prefect and MLflow servers share."""

import gc
import os
import socket
import threading
from collections.abc import Callable
from typing import Any

_LOCAL = ("127.0.0.1", "localhost")


def only_own_pages(app: Any) -> Any:
    """Wrap an ASGI app so that it refuses requests from other pages in the user's browser.

    Any page can reach 127.0.0.1, just as the app's own UI does. Such a page gives itself away by its Origin header or,
    if it has pointed its own domain at 127.0.0.1, by its Host header.
    """

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        headers = {name.decode("latin-1"): value.decode("latin-1") for name, value in scope.get("headers", ())}
        if scope["type"] == "lifespan" or _is_own(headers):
            await app(scope, receive, send)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await send({"type": "http.response.start", "status": 403, "headers": [(b"content-type", b"text/plain")]})
            await send({"type": "http.response.body", "body": b"This server answers only its own UI, at 127.0.0.1."})

    return guarded


def _is_own(headers: dict[str, str]) -> bool:
    host, colon, port = headers.get("host", "").partition(":")
    origins = [None, *(f"http://{name}{colon}{port}" for name in _LOCAL)]
    embedded = (
        headers.get("sec-fetch-site") in ("cross-site", "same-site") and headers.get("sec-fetch-dest") != "document"
    )
    return host in _LOCAL and headers.get("origin") in origins and not (embedded and "origin" not in headers)


def serve(make_app: Callable[[], Any], descriptor: int) -> None:
    """Serve an app on an inherited socket, until the parent process closes our standard input or dies."""
    gc.disable()  # as in the CLI
    threading.Thread(target=_exit_with_parent, daemon=True).start()

    import uvicorn

    config = uvicorn.Config(only_own_pages(make_app()), interface="asgi3", log_level="error")
    gc.freeze()
    gc.set_threshold(200_000)
    gc.enable()
    uvicorn.Server(config).run(sockets=[socket.socket(fileno=descriptor)])


def _exit_with_parent() -> None:
    os.read(0, 1)
    os._exit(0)  # a database's commits are atomic, so nothing needs a graceful stop

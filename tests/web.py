"""A real HTTP server that says exactly what a test tells it to."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


def reply(body=b"", *headers, status=200, length=True):
    """With no length, the body ends when the connection does."""
    lines = [f"HTTP/1.1 {status} -", "Connection: close", *headers, *[f"Content-Length: {len(body)}"] * length]
    return "\r\n".join([*lines, "", ""]).encode() + body


@contextmanager
def serving(*replies, stall=False):
    """Yields its address and the requests so far. The last reply is repeated."""
    requests, finished = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self)
            self.wfile.write(replies[min(len(requests), len(replies)) - 1])
            if stall:
                finished.wait()

        def do_POST(self):
            self.body = self.rfile.read(int(self.headers["Content-Length"]))
            self.do_GET()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.005], daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}", requests
        finally:
            finished.set()
            server.shutdown()

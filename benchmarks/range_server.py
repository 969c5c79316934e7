"""A loopback HTTP server with ranges, delays and failures: `python -m benchmarks.range_server DATA PORT [DELAY]`."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from pathlib import Path
from random import Random
from typing import Any
from urllib.parse import urlsplit


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def handle_error(self, *_: Any) -> None:
        """Clients hang up when they stop."""


@contextmanager
def serving(
    folder: Path, port: int = 0, delay: float = 0, failures: float = 0, ranges: bool = True, compressing: bool = False
) -> Iterator[str]:
    """Yields the URL. Of the share of requests that fail, a third each get a 503, no answer, or half of one.

    A `compressing` one ignores the range of a client that takes gzip, as nginx does. Its bytes stay as they are.
    """
    requests = count()

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            time.sleep(delay)
            lot = Random(next(requests)).random()
            fault = int(3 * lot / failures) if lot < failures else None
            path = folder / urlsplit(self.path).path.lstrip("/")
            if fault == 0 or not path.is_file():
                self.send_error(503 if fault == 0 else 404)
                return
            self.close_connection = fault is not None
            if fault == 1:
                return
            whole = not ranges or (compressing and "gzip" in self.headers.get("Accept-Encoding", ""))
            size, asked = path.stat().st_size, None if whole else self.headers["Range"]
            first, last = map(int, asked.removeprefix("bytes=").split("-")) if asked else (0, size - 1)
            length = max(min(last + 1, size) - first, 0)
            self.send_response(206 if asked else 200)
            self.send_header("Content-Length", str(length))
            self.end_headers()
            if self.command == "GET":
                with path.open("rb") as file:
                    file.seek(first)
                    self.wfile.write(file.read(length // 2 if fault == 2 else length))

        do_HEAD = do_GET

        def log_message(self, *_: Any) -> None:
            """Silent."""

    with _Server(("127.0.0.1", port), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


if __name__ == "__main__":
    with serving(Path(sys.argv[1]), int(sys.argv[2]), float(sys.argv[3]) if sys.argv[3:] else 0):
        threading.Event().wait()

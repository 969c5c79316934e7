"""A prepared dataset behind a URL, read through fsspec with concurrent ranged requests."""

import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from tivgan.base.errors import DataError
from tivgan.shards.reading.store import Span

_CONCURRENT_REQUESTS = 32
_PAUSES = (0.02, 0.1, 0.3, 1, 2, 4, 8, 15)  # Seconds before each retry.
_SILENT_SECONDS = 30
_TRY_AGAIN = (408, 425, 429)  # Besides every 5xx.


class _RangeIgnoredError(Exception):
    pass


class RemoteStore:
    remote = True

    def __init__(self, url: str) -> None:
        self._url, mark, query = url.partition("?")
        self._query, self._has_answered = mark + query, False
        # What is shown and stored never holds a password or a signed query.
        parts = urlsplit(self._url)
        self.location = self.address = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl().rstrip("/")
        try:
            _client(self._url, os.getpid())
        except (ImportError, ValueError) as error:
            raise DataError(f"Cannot open {self.location}: {error}") from error

    def sizes(self, names: Sequence[str]) -> list[int | None]:
        filesystem, root, threads = _client(self._url, os.getpid())

        def size(name: str) -> int | None:
            return self._retried(name, lambda: filesystem.size(f"{root}/{name}{self._query}"))

        return list(threads.map(size, names))

    def read(self, spans: Sequence[Span]) -> list[bytes]:
        filesystem, root, threads = _client(self._url, os.getpid())

        def fetch(span: Span) -> bytes:
            path, wanted = f"{root}/{span.name}{self._query}", span.stop - span.start
            data = self._retried(span.name, lambda: filesystem.cat_file(path, start=span.start, end=span.stop))
            if data is None or len(data) < wanted:
                raise DataError(f"{self.location}/{span.name} is missing or truncated. Copy or prepare it again.")
            return data

        if spans and not self._has_answered:
            # One byte first. A server that ignores ranges would answer every request with a whole shard.
            fetch(spans[0]._replace(stop=spans[0].start + 1))
            self._has_answered = True
        return list(threads.map(fetch, spans))

    def _retried[Answer](self, name: str, request: Callable[[], Answer]) -> Answer | None:
        """None if the file, or that part of it, is not there."""
        for pause in (*_PAUSES, None):
            try:
                return request()
            except _RangeIgnoredError:
                raise DataError(
                    f"The server of {self.location} ignores Range requests. Use one that serves ranges."
                ) from None
            except Exception as error:  # Each of fsspec's backends raises its own client's errors.
                # Its HTTP backend reports any failure as a missing file, with the real one as the cause.
                cause = (_is_http(self._url) and isinstance(error, FileNotFoundError) and error.__cause__) or error
                status = getattr(cause, "status", None)
                if status in (404, 410, 416) or isinstance(cause, FileNotFoundError):
                    return None
                refused = isinstance(error, PermissionError) or (status and status < 500 and status not in _TRY_AGAIN)
                if refused or pause is None:
                    # Only the kind of error is told, since a client's message can repeat the whole URL.
                    reason = f"HTTP {status}" if status else type(cause).__name__
                    tries = "" if refused else f", after {len(_PAUSES) + 1} tries"
                    raise DataError(f"Cannot read {self.location}/{name}: {reason}{tries}.") from error
                time.sleep(pause)
        raise AssertionError


def _is_http(url: str) -> bool:
    return url.startswith(("http://", "https://"))


async def _require_the_range(response: Any) -> None:
    """Before the body is read. fsspec would fetch the whole file, and cut the range out of it without a word."""
    whole_file = f"bytes=0-{(response.content_length or 0) - 1}"
    if response.status == 200 and response.request_info.headers.get("Range", whole_file) != whole_file:
        raise _RangeIgnoredError


@cache
def _client(url: str, process: int) -> tuple[Any, str, ThreadPoolExecutor]:
    """One for each process, since neither threads nor connections survive a fork."""
    import fsspec

    options: dict[str, Any] = {}
    if _is_http(url):
        from aiohttp import ClientTimeout

        timeout = ClientTimeout(sock_connect=_SILENT_SECONDS, sock_read=_SILENT_SECONDS)
        headers = {"Accept-Encoding": "identity"}  # A server ignores the range of an answer that it compresses.
        session = {"timeout": timeout, "headers": headers, "trust_env": True, "raise_for_status": _require_the_range}
        options = {"client_kwargs": session, "retries": 0}  # Its own retries would log the URL with its secrets.
    elif url.startswith(("s3://", "s3a://")):
        options = {"config_kwargs": {"max_pool_connections": _CONCURRENT_REQUESTS}}  # botocore's default is 10.
    filesystem, root = fsspec.url_to_fs(url, **options)
    return filesystem, root.rstrip("/"), ThreadPoolExecutor(_CONCURRENT_REQUESTS)

"""The page's HTTP server. It answers on loopback only, and no request can name a file."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from aiohttp import web
from pydantic import ValidationError

from tivgan.base.errors import PromptError, TivganError
from tivgan.base.wording import shortened
from tivgan.serving.studio import Order, Reader, Reading, Studio

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]

HOST = "127.0.0.1"
_MAX_BODY = 16 * 2**10
_MOST_WAITING = 16
_LOCAL_NAMES = (HOST, "localhost", "::1")
_FILES = {"/": ("page.html", "text/html"), "/page.js": ("page.js", "text/javascript")}
_MEDIA = {"webp": "image/webp", "gif": "image/gif", "mp4": "video/mp4"}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; img-src 'self' blob: data:; "
    "style-src 'unsafe-inline'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class _Queue:
    """One thread, with a bounded line of work before it."""

    def __init__(self) -> None:
        self._thread, self._waiting = ThreadPoolExecutor(1), 0

    async def run[Answer](self, work: Callable[..., Answer], *arguments: Any) -> Answer:
        if self._waiting >= _MOST_WAITING:
            raise web.HTTPTooManyRequests(text="The server is busy. Try again.")
        self._waiting += 1
        try:
            return await asyncio.wrap_future(self._thread.submit(work, *arguments))
        finally:
            self._waiting -= 1


class _Handlers:
    def __init__(self, studio: Studio) -> None:
        # Apart, so that one visitor's slow prompt does not hold up another's clips.
        self._studio, self._reading, self._drawing, self._watching = studio, _Queue(), _Queue(), _Queue()

    async def file(self, request: web.Request) -> web.Response:
        name, kind = _FILES[request.path]
        return web.Response(body=Path(__file__).with_name(name).read_bytes(), content_type=kind, charset="utf-8")

    async def state(self, _: web.Request) -> web.Response:
        return web.json_response(await self._watching.run(self._studio.state))

    async def captions(self, _: web.Request) -> web.Response:
        return web.json_response(self._studio.loaded.pipeline.captions)

    async def sample(self, _: web.Request) -> web.Response:
        if (path := self._studio.newest_sample()) is None:
            raise web.HTTPNotFound
        return web.Response(body=await self._watching.run(path.read_bytes), content_type=_MEDIA["gif"])

    async def clips(self, request: web.Request) -> web.Response:
        if request.content_type != "application/json":  # Which another site's page cannot send here.
            raise web.HTTPUnsupportedMediaType
        order, loaded = Order.model_validate_json(await request.read()), self._studio.loaded
        prompts = [order.prompt] if order.blend_prompt is None else [order.prompt, order.blend_prompt]
        first, *others = readings = [await self._read(loaded.reader, prompt) for prompt in prompts]
        content = await self._drawing.run(loaded.draw, order, first.text, others[0].text if others else None)
        read_as = json.dumps([reading.caption and shortened(reading.caption) for reading in readings])
        return web.Response(body=content, content_type=_MEDIA[order.format], headers={"Read-As": read_as})

    async def _read(self, reader: Reader, prompt: str) -> Reading:
        return reader.read(prompt) if reader.knows(prompt) else await self._reading.run(reader.read, prompt)


@web.middleware
async def _guarded(request: web.Request, handler: Handler) -> web.StreamResponse:
    # Any site can point its own name at 127.0.0.1. The browser then sends that name, and would let it read the answer.
    if request.url.host not in _LOCAL_NAMES:
        raise web.HTTPForbidden(text=f"Open this page as {HOST} or localhost.")
    try:
        response = await handler(request)
    except PromptError as error:
        refusal = {"error": f"This model cannot draw “{shortened(error.prompt, 80)}”.", "prompt": error.prompt}
        response = web.json_response(refusal | {"nearest": error.nearest}, status=422)
    except TivganError as error:
        response = web.json_response({"error": str(error)}, status=400)
    except ValidationError as error:
        problem = error.errors()[0]
        where = "".join(f"{shortened(str(name), 40)}: " for name in problem["loc"])
        response = web.json_response({"error": f"{where}{problem['msg']}."}, status=400)
    response.headers.update(_HEADERS)
    return response


async def serve(studio: Studio, port: int, on_ready: Callable[[str], None]) -> None:
    """Until it is cancelled. Port 0 takes a free one."""
    handlers, application = _Handlers(studio), web.Application(middlewares=[_guarded], client_max_size=_MAX_BODY)
    pages = {"/state": handlers.state, "/captions": handlers.captions, "/sample.gif": handlers.sample}
    application.add_routes(
        web.get(path, handler) for path, handler in (dict.fromkeys(_FILES, handlers.file) | pages).items()
    )
    application.add_routes([web.post("/clips", handlers.clips)])
    # A request that the page has given up on leaves its queue.
    runner = web.AppRunner(application, handler_cancellation=True, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        await web.TCPSite(runner, HOST, port).start()
        on_ready(f"http://{HOST}:{runner.addresses[0][1]}/")
        await asyncio.Event().wait()
    finally:
        await runner.cleanup()

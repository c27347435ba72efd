"""The HTTP side: routes, and the guards of a server that only its own page should reach."""

import json
import mimetypes
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from c3d.utils.errors import C3DError
from c3d.web.api import Api, Question

MOST_BYTES = 8192
_MOST_RECORD_BYTES = 2**21  # the page sends up to 1 MB, which JSON can double
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": message.encode(errors="replace").decode()}, status)


async def _guard(request: Request, call_next: RequestResponseEndpoint) -> Response:
    """Other sites can aim a browser at this port, directly or by pointing their name at it."""
    host = request.headers.get("host", "")
    if host.partition(":")[0] not in ("127.0.0.1", "localhost"):
        return _refusal(403, "this server answers only as 127.0.0.1 or localhost")
    if request.headers.get("origin", f"http://{host}") != f"http://{host}":
        return _refusal(403, "this server answers only its own page")
    response = await call_next(request)
    response.headers.update(_HEADERS)
    return response


def _answering(
    method: Callable[[Question], Any], most_bytes: int = MOST_BYTES
) -> Callable[[Request], Awaitable[Response]]:
    async def endpoint(request: Request) -> Response:
        body = b""
        try:
            async for chunk in request.stream():
                if len(body := body + chunk) > most_bytes:
                    return _refusal(413, f"a request may have at most {most_bytes} bytes")
        except ClientDisconnect:
            return _refusal(400, "the request was cut short")
        try:
            given = json.loads(body)
        except (ValueError, RecursionError):
            return _refusal(400, "the request is not JSON")
        try:
            return JSONResponse(await run_in_threadpool(method, Question.read(given, "request")))
        except C3DError as error:
            return _refusal(400, str(error))

    return endpoint


def make_app(api: Api) -> Starlette:
    mimetypes.add_type("text/javascript", ".js")  # some Windows registries say text/plain
    routes = [
        Route("/api/options", lambda _: JSONResponse(api.options())),
        Route("/api/view", _answering(api.view), methods=["POST"]),
        Route("/api/move", _answering(api.move), methods=["POST"]),
        Route("/api/review", _answering(api.review, _MOST_RECORD_BYTES), methods=["POST"]),
        Route("/api/progress", _answering(api.progress), methods=["POST"]),
        Route("/api/analyze", _answering(api.analyze), methods=["POST"]),
        Route("/api/read", _answering(api.read, _MOST_RECORD_BYTES), methods=["POST"]),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    return Starlette(routes=routes, middleware=[Middleware(BaseHTTPMiddleware, dispatch=_guard)])

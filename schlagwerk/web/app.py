"""The list of jobs, the metrics and a health check, over HTTP."""

import base64
import secrets
from collections.abc import Awaitable, Callable
from functools import cache

from fastapi import FastAPI, Request, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest

from indexing.errors import SchlagwerkError
from orchestrator.ledger import Ledger
from schlagwerk.services import is_loopback
from schlagwerk.settings import Settings
from schlagwerk.status import overview, table
from schlagwerk.web.metrics import Metrics


def create_app(settings: Settings, login: str | None) -> FastAPI:
    off = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}
    app = FastAPI(openapi_url=None, telemetry=off)  # type: ignore[arg-type]
    ledger = cache(lambda: Ledger(settings.ledger_url))
    registry = CollectorRegistry()
    registry.register(Metrics(settings, ledger))
    expected = b"Basic " + base64.b64encode((login or "").encode())

    @app.middleware("http")
    async def guard(request: Request, go_on: Callable[[Request], Awaitable[Response]]) -> Response:
        if not login:  # another name is a foreign page that points its own at this machine
            if not is_loopback(request.url.hostname or ""):
                return PlainTextResponse("Without a password, ask for localhost.", 400)
        elif request.scope["path"] != "/health":
            given = request.headers.get("Authorization", "").encode("latin-1")
            if not secrets.compare_digest(given, expected):
                ask = {"WWW-Authenticate": 'Basic realm="schlagwerk"'}
                return PlainTextResponse("Log in as schlagwerk.", 401, ask)
        return await go_on(request)

    @app.exception_handler(SchlagwerkError)
    def unavailable(_: Request, error: SchlagwerkError) -> Response:
        return PlainTextResponse(str(error), 503)

    @app.get("/")
    def jobs() -> Response:
        headers = {"Refresh": "5", "X-Content-Type-Options": "nosniff"}
        return PlainTextResponse(table(overview(settings, ledger())) + "\n", headers=headers)

    @app.get("/metrics")
    def metrics() -> Response:
        return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)

    @app.get("/health")
    def health() -> Response:
        return PlainTextResponse("ok\n")

    return app

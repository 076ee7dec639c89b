"""The review desk, the two APIs and the metrics, as one application."""

import threading
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from fastapi import APIRouter, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import PlainTextResponse
from fastapi.staticfiles import StaticFiles
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from starlette.exceptions import HTTPException

from indexing.errors import SchlagwerkError
from schlagwerk.web import annif, explaining, jobs, login, panel, review, routes, trying
from schlagwerk.web.faults import answer_fault
from schlagwerk.web.guard import Guard
from schlagwerk.web.metrics import Metrics
from schlagwerk.web.office import Office, TheOffice

watching = APIRouter(include_in_schema=False)


@watching.get("/metrics")
def metrics(request: Request, office: TheOffice) -> Response:
    office.logins.require_for_metrics(request, office.settings)
    registry = CollectorRegistry()
    registry.register(Metrics(office.settings, lambda: office.ledger))
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


@watching.get("/health")
def health() -> Response:
    return PlainTextResponse("ok\n")


def create_app(host: str, **settings: object) -> FastAPI:
    off = {"tracing": False, "metrics": False, "logs": False, "auto_configure": False}
    app = FastAPI(
        title="schlagwerk",
        version=version("schlagwerk"),
        docs_url=None,  # these pages would load their scripts from another host
        redoc_url=None,
        redirect_slashes=True,
        telemetry=off,  # type: ignore[arg-type]
    )
    app.state.office = office = Office(host, settings)
    for module in (login, review, explaining, trying, jobs, panel, annif, routes):
        app.include_router(module.router)
    app.include_router(watching)
    app.mount("/static", StaticFiles(directory=Path(__file__).with_name("static")))
    for kind in (SchlagwerkError, HTTPException, RequestValidationError, OSError):
        app.add_exception_handler(kind, answer_fault)
    app.add_middleware(Guard, host=host, settings=office.settings)
    threading.Thread(target=_warm_up, args=(office,), daemon=True).start()
    return app


def _warm_up(office: Office) -> None:
    with suppress(SchlagwerkError):
        office.finder()

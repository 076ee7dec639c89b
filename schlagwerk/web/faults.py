"""An error as a page for people, or as problem+json for programs."""

from collections.abc import Mapping
from http import HTTPStatus

from fastapi import Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from indexing.errors import Conflict, InputError, NotFound, SettingsError
from indexing.formats.rows import clean
from schlagwerk.web.pages import page, redirect

PROBLEM = "application/problem+json"
_STATUSES = {NotFound: 404, Conflict: 409, InputError: 400, SettingsError: 400}


class Problem(BaseModel):
    type: str = "about:blank"
    status: int
    title: str
    detail: str


def problem(status: int, detail: str, headers: Mapping[str, str] | None = None) -> Response:
    content = Problem(status=status, title=HTTPStatus(status).phrase, detail=clean(detail))
    return JSONResponse(content.model_dump(), status, headers, PROBLEM)


def answer_fault(request: Request, error: Exception) -> Response:
    status = next((own for kind, own in _STATUSES.items() if isinstance(error, kind)), 503)
    detail, headers = str(error), None
    if isinstance(error, HTTPException):
        status, detail, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        status, detail = 400, f"{'.'.join(map(str, first['loc']))}: {first['msg']}."
    elif isinstance(error, OSError):
        detail = f"{error.strerror or error}. Check the server's disk and the rights to its home."
    if request.scope["path"].startswith(("/v1", "/api", "/metrics")):
        return problem(status, detail, headers)
    if status == 401:
        return redirect("/login")
    return page(request, "fault", status, detail=clean(detail))

"""Renders the pages, in German or English."""

import re
import tomllib
from functools import cache, partial
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from indexing.explanation.voice import Voice

LANGUAGE = "schlagwerk-language"
_TEMPLATES = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


@cache
def german() -> dict[str, dict[str, str]]:
    return tomllib.loads((files(__package__) / "german.toml").read_text("utf-8"))


def translate(language: str, text: str, *values: object) -> str:
    return (german()["pages"].get(text, text) if language == "de" else text).format(*values)


def reword(language: str, text: str) -> str:
    """The agents write English. Their usual sentences are told by patterns."""
    if language == "de":
        for pattern, wording in german()["agents"].items():
            text = re.sub(pattern, wording, text)
    return text


class German(Voice):
    def __call__(self, text: str, *values: object) -> str:
        return translate("de", text, *values)

    def said(self, text: str) -> str:
        return reword("de", text)


def language_of(request: Request) -> str:
    wishes = f"{request.cookies.get(LANGUAGE, '')},{request.headers.get('Accept-Language', '')}"
    return str(next(iter(re.findall(r"(?:^|,) *(de|en)\b", wishes)), "en"))


def render(request: Request, name: str, **values: Any) -> str:
    language = language_of(request)
    return _TEMPLATES.get_template(f"{name}.html").render(
        _=partial(translate, language),
        said=partial(reword, language),
        number=lambda own: f"{own:,}".replace(",", "." if language == "de" else ","),
        language=language,
        here=request.scope["path"],
        user=getattr(request.state, "user", ""),
        **values,
    )


def page(request: Request, name: str, status: int = 200, **values: Any) -> Response:
    return HTMLResponse(render(request, name, **values), status, {"Cache-Control": "no-store"})


def redirect(path: str, **query: object) -> Response:
    filled = {name: value for name, value in query.items() if value}
    return RedirectResponse(f"{path}?{urlencode(filled)}".rstrip("?"), 303)

"""The pages that explain a record and try a text."""

import json
import queue
import re
import threading
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

from fastapi import APIRouter, Form, Query, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import BaseModel, BeforeValidator, Field

from indexing.agents.state import AgentResult
from indexing.core.errors import ModelError, NotFound, SchlagwerkError
from indexing.core.results import Subject
from indexing.explanation.report import Explanation
from indexing.explanation.translator import Translator
from indexing.formats.reading import record_of
from schlagwerk.api import index
from schlagwerk.services.display import step_lines
from schlagwerk.services.explaining import explain, explain_entry
from schlagwerk.web.api import Number
from schlagwerk.web.context import LOGIN_REQUIRED, Context, RequestContext
from schlagwerk.web.rendering import language_of, page, render
from schlagwerk.web.rows import by_kind, proposed_rows
from schlagwerk.web.translations import translator_for

MAX_TEXT, SHOWN_TEXT = 100_000, 20_000
router = APIRouter(include_in_schema=False)
NumberOrBlank = Annotated[Number, BeforeValidator(lambda number: number or 0)]


def marked(text: str, subjects: Sequence[Subject]) -> Iterator[tuple[str, list[Subject]]]:
    """Splits a text into pieces, each with the headings whose evidence quotes it."""
    quoting: dict[tuple[str, ...], list[Subject]] = {}
    for subject in subjects:
        for evidence in subject.evidence:
            quoted = re.search("“(.+?)”", evidence.detail)
            if quoted and evidence.source != "existing" and (words := _words(quoted[1])):
                quoting.setdefault(words, []).append(subject)
    phrases = (
        r"[\W_]+".join(map(re.escape, words)) for words in sorted(quoting, key=len, reverse=True)
    )
    pattern = rf"(?<![^\W_])({'|'.join(phrases) or '(?!)'})(?![^\W_])"
    for place, piece in enumerate(re.split(pattern, text[:SHOWN_TEXT], flags=re.IGNORECASE)):
        yield piece, quoting.get(_words(piece), []) if place % 2 else []


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"[^\W_]+", text.lower()))


class ExplainQuery(BaseModel):
    """The record to explain, and perhaps a heading to ask about."""

    id: str = ""
    job: NumberOrBlank = 0
    position: Number | None = None
    """With a job, it stands for the id, which may occur twice there."""
    heading: Annotated[str, Field(max_length=200)] = ""


def _explanations(
    context: RequestContext, asked: ExplainQuery, translator: Translator
) -> list[Explanation]:
    settings, ledger, heading = context.settings, context.ledger, asked.heading.strip()
    if asked.position is not None:
        entry = ledger.history.at(asked.job, asked.position)
        return [explain_entry(settings, ledger, entry, heading, translator)]
    return explain(settings, ledger, asked.id, asked.job, heading, translator) if asked.id else []


@router.get("/explain", dependencies=LOGIN_REQUIRED)
def explanation(
    request: Request, context: Context, asked: Annotated[ExplainQuery, Query()]
) -> Response:
    translator = translator_for(language_of(request))
    try:
        explanations = _explanations(context, asked, translator)
    except (NotFound, ModelError) as error:
        return page(request, "explain", 404, asked=asked, explanations=[], notice=str(error))
    return page(request, "explain", asked=asked, explanations=explanations, notice="")


@router.get("/try", dependencies=LOGIN_REQUIRED)
def try_form(request: Request) -> Response:
    return page(request, "try", limit=MAX_TEXT)


@router.post("/try", dependencies=LOGIN_REQUIRED)
def try_text(
    request: Request, context: Context, text: Annotated[str, Form(max_length=MAX_TEXT)]
) -> Response:
    """Indexes a text. Streams a line of JSON for each step, and last the result as HTML."""
    events: queue.SimpleQueue[dict[str, Any] | None] = queue.SimpleQueue()
    record, translator = record_of(text), translator_for(language_of(request))

    def observe(agent: str, result: AgentResult[Any]) -> None:
        lines = [line.strip() for line in step_lines(agent, result, translator)]
        events.put({"step": lines, "success": result.success})

    def work() -> None:
        try:
            [result] = index(context.settings, [record], observe)
            rows = proposed_rows(result, context.model.vocabulary)
            shown = {"rows": rows, "groups": by_kind(rows), "marked": marked}
            html = render(request, "tried", record=record, result=result, **shown)
            events.put({"html": html})
        except SchlagwerkError as error:
            events.put({"step": [translator.stored(str(error))], "success": False})
        finally:
            events.put(None)

    def lines() -> Iterator[str]:
        threading.Thread(target=work, daemon=True).start()
        yield from (f"{json.dumps(event)}\n" for event in iter(events.get, None))

    return StreamingResponse(lines(), media_type="application/x-ndjson")

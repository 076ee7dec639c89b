"""Annif's REST API, so that tools made for it work by changing an address."""

import datetime as dt
import hashlib
from importlib.metadata import version
from itertools import compress
from typing import Annotated, Any, Literal
from urllib.parse import parse_qsl

from fastapi import APIRouter, Body, Depends, HTTPException, Query, Request
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field, ValidationError, model_validator

from indexing.analysis.text import Text
from indexing.core.errors import ModelError
from indexing.core.identifiers import gnd_address
from indexing.core.messages import message
from indexing.core.records import Record
from indexing.core.reviews import Choice
from indexing.formats.decoding import decode
from indexing.formats.reading import record_of
from indexing.formats.rows import clean, heading_id
from indexing.model.reviews import make_review
from schlagwerk.api import index
from schlagwerk.web.api import PROBLEMS
from schlagwerk.web.context import (
    ADMIN_REQUIRED,
    LOGIN_REQUIRED,
    MAX_BODY,
    Context,
    RequestContext,
    User,
)

MOST_DOCUMENTS, MOST_LESSONS = 32, 1000
LANGUAGE, VOCABULARY = "de", "gnd"
_URLENCODED = "application/x-www-form-urlencoded"
router = APIRouter(prefix="/v1", tags=["Annif"], dependencies=LOGIN_REQUIRED, responses=PROBLEMS)


class SuggestOptions(BaseModel):
    """How many suggestions are wanted, from what score, and in what language."""

    limit: Annotated[int, Field(ge=0)] = 10
    threshold: Annotated[float, Field(ge=0, le=1)] = 0
    language: str = LANGUAGE


class SuggestForm(SuggestOptions):
    text: str
    metadata_title: str = ""


class Document(BaseModel):
    """A text to index."""

    text: str
    document_id: str | None = None
    metadata: dict[str, str] = {}

    @property
    def echoed_id(self) -> str | None:
        """The id as it was sent, without what UTF-8 cannot hold."""
        return self.document_id and self.document_id.encode(errors="replace").decode()

    def record(self) -> Record:
        return record_of(self.text, self.metadata.get("title", ""))


class Batch(BaseModel):
    documents: Annotated[list[Document], Field(max_length=MOST_DOCUMENTS)]


class Concept(BaseModel):
    """A heading, by its URI."""

    uri: str
    label: str | None = None


class Lesson(Document):
    """A text with its right headings, for `learn`."""

    subjects: Annotated[list[Concept], Field(max_length=50)] = []

    @model_validator(mode="before")
    @classmethod
    def _with_text(cls, given: object) -> object:
        """Like Annif, `learn` passes over a document without a text."""
        return {"text": ""} | given if isinstance(given, dict) else given


class Suggestion(BaseModel):
    uri: str
    label: str
    notation: None = None
    score: float


class Suggestions(BaseModel):
    results: list[Suggestion]


class DocumentSuggestions(Suggestions):
    document_id: str | None


def _project(context: Context, project_id: str) -> str:
    if project_id not in context.settings.annif_projects:
        raise HTTPException(404, f"Project '{project_id}' not found")
    return project_id


Project = Annotated[str, Depends(_project)]


def _vocabulary(context: RequestContext) -> dict[str, Any]:
    try:
        size = len(context.model.vocabulary)
    except ModelError:
        size = None
    return {"vocab_id": VOCABULARY, "languages": [LANGUAGE], "size": size, "loaded": bool(size)}


@router.get("/", description=message("The service's name and version."))
def about() -> dict[str, str]:
    return {"title": "schlagwerk, with Annif's REST API", "version": version("schlagwerk")}


class LanguageQuestion(BaseModel):
    text: str
    languages: Annotated[list[Literal["de", "en"]], Field(min_length=1, max_length=5)]


@router.post(
    "/detect-language", description=message("Tells German from English, by a text's stop words.")
)
def detect_language(asked: LanguageQuestion) -> dict[str, Any]:
    german = Text.of("", clean(asked.text)).german_share
    scores: dict[str | None, float] = {
        language: german if language == "de" else 1 - german for language in asked.languages
    }
    scores[None] = max(1 - sum(scores.values()), 0)
    ranked = sorted(scores.items(), key=lambda pair: -pair[1])
    return {"results": [{"language": language, "score": score} for language, score in ranked]}


@router.get("/vocabs", description=message("The vocabulary and its size."))
def vocabs(context: Context) -> dict[str, Any]:
    return {"vocabs": [_vocabulary(context)]}


@router.get(
    "/projects", description=message("The projects in annif_projects. Each is the current model.")
)
def projects(context: Context) -> dict[str, Any]:
    return {"projects": [project(context, name) for name in context.settings.annif_projects]}


@router.get("/projects/{project_id}", description=message("One project, and when it was trained."))
def project(context: Context, name: Project) -> dict[str, Any]:
    vocabulary, changed = _vocabulary(context), None
    if vocabulary["loaded"]:
        changed = dt.datetime.fromtimestamp(
            (context.settings.models / "current").stat().st_mtime, dt.UTC
        )
    return {
        "project_id": name,
        "name": name,
        "language": LANGUAGE,
        "backend": {"backend_id": "schlagwerk"},
        "vocab": vocabulary,
        "vocab_language": LANGUAGE,
        "is_trained": vocabulary["loaded"] and context.model.training is not None,
        "modification_time": changed,
    }


def _suggest(
    context: RequestContext, records: list[Record], options: SuggestOptions
) -> list[list[Suggestion]]:
    if options.language not in ("", LANGUAGE):
        raise HTTPException(400, f'language "{options.language}" not supported by vocabulary')
    return [
        [
            Suggestion(
                uri=gnd_address(subject.id) or subject.id, label=subject.label, score=subject.score
            )
            for subject in result.subjects[: options.limit]
            if subject.score >= options.threshold and subject.score > 0
        ]
        for result in index(context.settings.changed(enable_classification=False), records)
    ]


async def _fields(request: Request) -> dict[str, Any]:
    """A form's fields. Their bytes may be quoted or not, since `curl -d` leaves them as typed."""
    if not request.headers.get("Content-Type", "").lower().startswith(_URLENCODED):
        return dict(await request.form(max_files=0, max_part_size=MAX_BODY))
    body = (await request.body()).decode("latin-1")
    pairs = parse_qsl(body, keep_blank_values=True, encoding="latin-1")
    return {name: decode(value.encode("latin-1")) for name, value in pairs}


async def _suggest_form(request: Request) -> SuggestForm:
    """Parses the form. Like Annif, it takes an empty text and one of over a megabyte."""
    try:
        return SuggestForm.model_validate(await _fields(request))
    except ValidationError as error:
        raise RequestValidationError(error.errors()) from error


_FORM = {_URLENCODED: {"schema": SuggestForm.model_json_schema()}}


@router.post(
    "/projects/{project_id}/suggest",
    description=message("Up to 20 headings for a text, with scores."),
    openapi_extra={"requestBody": {"required": True, "content": _FORM}},
)
def suggest(
    context: Context, _: Project, form: Annotated[SuggestForm, Depends(_suggest_form)]
) -> Suggestions:
    return Suggestions(
        results=_suggest(context, [record_of(form.text, form.metadata_title)], form)[0]
    )


@router.post(
    "/projects/{project_id}/suggest-batch", description=message("Headings for up to 32 texts.")
)
def suggest_batch(
    context: Context, _: Project, batch: Batch, options: Annotated[SuggestOptions, Query()]
) -> list[DocumentSuggestions]:
    found = _suggest(context, [document.record() for document in batch.documents], options)
    return [
        DocumentSuggestions(document_id=document.echoed_id, results=results)
        for document, results in zip(batch.documents, found, strict=True)
    ]


@router.post(
    "/projects/{project_id}/learn",
    description=message(
        "Stores texts with their headings for the next training. It needs an admin."
    ),
    status_code=204,
    dependencies=ADMIN_REQUIRED,
)
def learn(
    context: Context,
    _: Project,
    user: User,
    lessons: Annotated[list[Lesson], Body(max_length=MOST_LESSONS)],
) -> None:
    model, reviews = context.model, []
    for lesson in lessons:
        ids = [heading_id(clean(concept.uri)) for concept in lesson.subjects]
        known = list(compress(ids, model.vocabulary.rows(ids) >= 0))
        record = lesson.record()
        record.id = hashlib.sha256(record.abstract.encode()).hexdigest()[:16]
        if known and (record.title or record.abstract):
            reviews.append(
                (record, make_review(Choice(subjects=known), user or "Annif API", None, model))
            )
    context.ledger.reviews.add_external(reviews)

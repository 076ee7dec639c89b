"""The review desk."""

import re
from contextlib import suppress
from typing import Annotated, Any
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Depends, Form, Query, Request, Response
from pydantic import BaseModel, Field, ValidationError

from indexing.core.errors import Conflict, InputError, NotFound
from indexing.core.messages import message
from indexing.core.records import Record, in_order
from indexing.core.reviews import Choice, Review
from indexing.formats.rows import clean
from indexing.model.reviews import make_review
from orchestrator.ledger.review_queue import Pile
from orchestrator.ledger.reviews import Sheet
from schlagwerk.web.api import Number
from schlagwerk.web.context import LOGIN_REQUIRED, Context, Reviewer
from schlagwerk.web.records import NumberOrBlank, marked
from schlagwerk.web.rendering import page, redirect
from schlagwerk.web.rows import DeskRows, by_kind
from schlagwerk.web.typeahead import TypeAhead

MOST_COUNTED = 10_000
BETWEEN_MEMBERS = " ; "
router = APIRouter(include_in_schema=False)
Place = Annotated[str, Query(pattern=r"^(\d{1,9}-\d{1,9})?$")]
"""A record's job and position, with a hyphen between them."""


class Filter(BaseModel):
    """Which records a reviewer wants to get."""

    job: NumberOrBlank = 0
    scheme: Annotated[str, Field(max_length=40)] = ""
    notation: Annotated[str, Field(max_length=30)] = ""
    audit: bool = False

    @property
    def pile(self) -> Pile:
        return Pile(self.job or None, clean(self.scheme) or None, clean(self.notation), self.audit)


async def _filter(chosen: Annotated[Filter, Query()]) -> Filter:
    return chosen


ChosenFilter = Annotated[Filter, Depends(_filter)]


class ReviewForm(BaseModel):
    """What the desk's form sends."""

    sheet_job: Number
    position: Number
    subject: list[str] = []
    period: list[str] = []
    form: list[str] = []
    notation: list[str] = []
    """Each with its scheme before a colon."""
    chain: list[str] = []
    replace: bool = False

    def choice(self) -> Choice:
        classes: dict[str, list[str]] = {}
        for scheme, _, notation in (value.partition(":") for value in self.notation):
            classes.setdefault(scheme, []).append(notation)
        try:
            return Choice(
                subjects=self.subject,
                periods=self.period,
                forms=self.form,
                classes=classes,
                chains=[chain.split(BETWEEN_MEMBERS) for chain in self.chain if chain],
            )
        except ValidationError as error:
            raise InputError(message("That is too much for one record. Untick some.")) from error


def _links(record: Record, catalogue_url: str) -> tuple[str, list[str]]:
    """The record's address in the catalogue, and those that it gives itself."""
    others = [f"https://doi.org/{quote(record.doi)}"] * bool(record.doi) + record.links
    return (
        catalogue_url.replace("{id}", quote(record.id, safe="")),
        [link for link in dict.fromkeys(others) if re.match(r"https?://[^/]", link)][:3],
    )


class Desk:
    """A reviewer at the desk, with the filter that the address names."""

    def __init__(
        self, request: Request, context: Context, reviewer: Reviewer, chosen: ChosenFilter
    ) -> None:
        self._request, self._chosen = request, chosen
        self.context, self.reviewer, self.reviews = context, reviewer, context.ledger.reviews

    def page(
        self,
        sheet: Sheet | None = None,
        notice: str = "",
        status: int = 200,
        refused: Review | None = None,
    ) -> Response:
        """Shows the record, or without one the next. `refused` is a review that was not stored."""
        context, chosen, reviews = self.context, self._chosen, self.reviews
        sheet = sheet or context.next_record(self.reviewer, chosen.pile)
        return page(
            self._request,
            "review",
            status,
            sheet=sheet,
            notice=notice,
            is_refused=refused is not None,
            schemes=in_order(filter(None, [*context.schemes, chosen.pile.scheme])),
            chosen=chosen,
            query=urlencode(chosen.model_dump(exclude_defaults=True)),
            jobs=context.ledger.jobs.latest(50),
            done=reviews.count(reviewer=self.reviewer),
            skipped=reviews.count_skipped(self.reviewer),
            waiting=reviews.waiting(chosen.pile, MOST_COUNTED + 1),
            most_counted=MOST_COUNTED,
            audit=reviews.audit(chosen.pile) if chosen.audit else None,
            **(self._about(sheet, refused) if sheet else {}),
        )

    def _about(self, sheet: Sheet, refused: Review | None) -> dict[str, Any]:
        context, record = self.context, sheet.record
        left = refused or self.reviews.last_by(self.reviewer, record)
        rows = DeskRows(record, sheet.result, left, context.model.vocabulary)
        return {
            "rows": rows,
            "groups": by_kind(rows.open),
            "stored": self.reviews.of(record),
            "links": _links(record, context.settings.catalogue_url),
            "marked": marked,
        }

    def go_on(self) -> Response:
        return redirect("/review", **self._chosen.model_dump())

    def sheet_at(self, place: str) -> Sheet | None:
        with suppress(NotFound):
            return self.reviews.sheet(*map(int, place.split("-"))) if place else None
        return None


AtDesk = Annotated[Desk, Depends()]


@router.get("/review")
def show(desk: AtDesk, record: Place = "") -> Response:
    """Shows the next record, or the one that the page had before it was loaded again."""
    if sheet := desk.sheet_at(record):
        desk.reviews.hold(desk.reviewer, sheet)
    return desk.page(sheet)


@router.post("/review")
def confirm(desk: AtDesk, form: Annotated[ReviewForm, Form()]) -> Response:
    try:
        sheet = desk.reviews.sheet(form.sheet_job, form.position)
    except NotFound as error:
        return desk.page(None, str(error), 409)
    review = make_review(form.choice(), desk.reviewer, sheet.result, desk.context.model)
    stored = desk.reviews.of(sheet.record)
    if stored and (stored.checked.by, stored.choice) == (desk.reviewer, review.choice):
        return desk.go_on()  # it is sent again, since the first reply was lost
    try:
        desk.reviews.add(review, sheet, form.replace)
    except Conflict as error:
        return desk.page(sheet, str(error), 409, review)
    return desk.go_on()


@router.post("/review/skip")
def skip(desk: AtDesk, form: Annotated[ReviewForm, Form()]) -> Response:
    with suppress(NotFound):
        desk.reviews.skip(desk.reviewer, desk.reviews.sheet(form.sheet_job, form.position))
    return desk.go_on()


@router.post("/review/unskip")
def unskip(desk: AtDesk, record: Place = "") -> Response:
    desk.reviews.unskip(desk.reviewer, desk.sheet_at(record))
    return desk.go_on()


@router.post("/review/undo")
def undo(desk: AtDesk, record: Place = "") -> Response:
    """Takes back the last review or skip, and shows its record as the reviewer had left it."""
    leaving = desk.sheet_at(record)
    try:
        sheet, review = desk.reviews.undo(desk.reviewer, leaving)
    except NotFound as error:
        return desk.page(leaving, str(error))
    done = message("The review is undone.") if review else message("The skip is undone.")
    return desk.page(sheet, done)


@router.get("/review/find", dependencies=LOGIN_REQUIRED)
def find(
    request: Request,
    context: Context,
    job: Annotated[Number, Query()],
    position: Annotated[Number, Query()],
    q: Annotated[str, Query(max_length=200)] = "",
) -> Response:
    """The type-ahead's list."""
    sheet, problem = context.ledger.reviews.sheet(job, position), ""
    type_ahead = TypeAhead(*context.finder(), sheet.record, sheet.result)
    try:
        offers = type_ahead.offers(clean(q))
    except InputError as error:
        offers, problem = [], str(error)
    keys = type_ahead.free_digits(q.lstrip()) if offers else ""
    return page(request, "found", offers=offers, keys=keys, problem=problem)

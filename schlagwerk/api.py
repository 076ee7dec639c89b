"""The Python API. The pages and the HTTP routes are built on it."""

import itertools
import os
import uuid
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from indexing.agents.base import Observer
from indexing.agents.meta import MetaAgent
from indexing.formats.rows import clean
from indexing.formats.texts import split_text
from indexing.model.model import Model
from indexing.model.store import ModelStore
from indexing.records import Record
from indexing.results import Result
from indexing.reviews import Choice, Review, make_review
from orchestrator.dispatch import withdraw
from orchestrator.intake import Source, open_job, take_in
from orchestrator.ledger import Ledger
from orchestrator.ledger.desk import Pile
from orchestrator.ledger.reviews import Sheet
from schlagwerk import language_model, sources
from schlagwerk.accounts import checked_name
from schlagwerk.locks import shared_broker
from schlagwerk.settings import Settings, load_settings
from schlagwerk.status import Status, overview, status_of

_EVERYTHING = Pile()


@lru_cache(maxsize=3)
def _open(folder: Path, version: str) -> Model:
    return ModelStore(folder).open(version)


def record_of(text: str, title: str = "") -> Record:
    title, abstract = (title, text) if title else split_text(text)
    return Record(id="text", title=clean(title), abstract=clean(abstract))


class Schlagwerk:
    """One installation. Keyword arguments are settings, and come before all others."""

    def __init__(self, **settings: Any) -> None:
        self._given = settings
        load_settings(**settings)

    @property
    def _settings(self) -> Settings:
        """Read anew, so that a change on the settings page applies at once."""
        return load_settings(**self._given)

    @cached_property
    def _ledger(self) -> Ledger:
        return Ledger(self._settings.ledger_url)

    def suggest(self, text: str | Record) -> Result:
        """Index one record or text in this process. A text's first line is its title."""
        return next(self.enrich([record_of(text) if isinstance(text, str) else text]))

    def enrich(self, records: Iterable[Record]) -> Iterator[Result]:
        """Index records in this process, without a job."""
        return index(self._settings, records)

    def submit(self, source: str | os.PathLike[str] | Iterable[Record]) -> Status:
        """Hand a file, a folder or records to the workers of `schlagwerk up`."""
        settings, ledger = self._settings, self._ledger
        model, config = current_model(settings), settings.config
        MetaAgent(model, config)  # what would stop the job is an error now
        language_model.connect(settings)
        if isinstance(source, str | os.PathLike):
            job = open_job(
                ledger, Source([Path(source)]), model.version, config, settings.batch_size
            )
        else:
            job = ledger.jobs.open(uuid.uuid4().hex, ["API"], model.version, config)
            job = take_in(ledger, job, source, settings.batch_size)
        if job.state != "held" or not ledger.is_held(job):
            ledger.jobs.set_state(job, "submitted")
        return self.status(job.id)

    def status(self, job: int) -> Status:
        return status_of(self._settings, self._ledger, self._ledger.jobs.get(job))

    def jobs(self) -> list[Status]:
        """The latest jobs, and all that have not ended."""
        return overview(self._settings, self._ledger)

    def cancel(self, job: int) -> Status:
        if not (own := self._ledger.jobs.get(job)).is_finished:
            withdraw(self._ledger, own, "cancelled", shared_broker(self._settings))
        return self.status(job)

    def results(self, job: int, start: int = 0) -> Iterator[Result]:
        """Those that a job has so far, in input order from a position, with the reviews applied."""
        pairs = self._ledger.jobs.pairs(self._ledger.jobs.get(job), start=start)
        return (result for _, result in self._ledger.reviews.applied(pairs))

    def next_record(self, reviewer: str, pile: Pile = _EVERYTHING) -> Sheet | None:
        """The next record to review. Nobody else gets it for half an hour."""
        return self._ledger.reviews.take(checked_name(reviewer), pile)

    def review(self, reviewer: str, job: int, position: int, choice: Choice) -> Review:
        sheet = self._ledger.reviews.sheet(job, position)
        review = make_review(
            choice, checked_name(reviewer), sheet.result, current_model(self._settings)
        )
        self._ledger.reviews.add(review, sheet)
        return review


def current_model(settings: Settings) -> Model:
    return _open(settings.models, ModelStore(settings.models).require_current())


def index(
    settings: Settings, records: Iterable[Record], observer: Observer | None = None
) -> Iterator[Result]:
    meta = MetaAgent(current_model(settings), settings.config, observer)
    meta.search.researcher = sources.researcher(settings, settings.sources)
    llm, rest = language_model.client(settings, settings.config), iter(records)
    while batch := list(itertools.islice(rest, settings.batch_size)):
        yield from meta.run(batch, llm)

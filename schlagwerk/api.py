"""The Python API. The pages and the HTTP routes are built on it."""

import itertools
import os
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from indexing.agents.base import Observer
from indexing.agents.state import RecordState
from indexing.core.records import Record
from indexing.core.results import Result
from indexing.core.reviews import Choice, Review
from indexing.explanation.report import Explanation, explain
from indexing.formats.reading import record_of
from indexing.llm.questions import LocalTokenCounter, TokenCounter
from indexing.model.reviews import make_review
from orchestrator.inspection.findings import Inspection
from orchestrator.intake import Input
from orchestrator.ledger import Ledger
from orchestrator.ledger.review_queue import Pile
from orchestrator.ledger.reviews import Sheet
from schlagwerk.jobs import control, resources
from schlagwerk.jobs.resources import current_model, local_pipeline, memory_of
from schlagwerk.jobs.running import checked_model, read_job
from schlagwerk.jobs.status import Status, overview, status_of
from schlagwerk.services import explaining
from schlagwerk.services.accounts import checked_name
from schlagwerk.settings import Settings, load_settings

_ALL_RECORDS = Pile()


class Schlagwerk:
    """One installation. Keyword arguments are settings, and come before all others."""

    def __init__(self, **settings: Any) -> None:
        self._given, self._open_ledger = settings, cache(Ledger)
        load_settings(**settings)

    @property
    def _settings(self) -> Settings:
        """Read anew, so that a change on the settings page applies at once."""
        return load_settings(**self._given)

    @property
    def _ledger(self) -> Ledger:
        return self._open_ledger(self._settings.ledger_url)

    @cached_property
    def _tokens(self) -> TokenCounter:
        """All calls on this object share the language model's budget, as a job's records do."""
        return LocalTokenCounter()

    def suggest(self, text: str | Record) -> Result:
        """Index one record or text in this process. A text's first line is its title."""
        return next(self.enrich([record_of(text) if isinstance(text, str) else text]))

    def enrich(self, records: Iterable[Record]) -> Iterator[Result]:
        """Index records in this process, without a job."""
        return (result for result, _ in _indexed(self._settings, records, self._tokens))

    def run_with_trace(self, text: str | Record) -> Explanation:
        """As `suggest`, with each step. One that breaks raises an `OrchestrationError`."""
        settings, record = self._settings, record_of(text) if isinstance(text, str) else text
        [(result, state)] = _indexed(settings, [record], self._tokens)
        return explain(result, state.trace(), settings.config)

    def submit(self, source: str | os.PathLike[str] | Iterable[Record]) -> Status:
        """Hand a file, a folder or records to the workers of `schlagwerk up`."""
        settings, ledger = self._settings, self._ledger
        model = checked_model(settings, None)
        records = Input([Path(source)]) if isinstance(source, str | os.PathLike) else source
        job = read_job(settings, ledger, records, model)
        control.submit(settings, ledger, job)
        return self.status(job.id)

    def status(self, job: int) -> Status:
        return status_of(self._settings, self._ledger, self._ledger.jobs.get(job))

    def jobs(self) -> list[Status]:
        """The latest jobs, and all that have not ended."""
        return overview(self._settings, self._ledger)

    def cancel(self, job: int) -> Status:
        control.cancel(self._settings, self._ledger, self._ledger.jobs.get(job))
        return self.status(job)

    def results(self, job: int, start: int = 0) -> Iterator[Result]:
        """Those that a job has so far, in input order from a position, with the reviews applied."""
        pairs = self._ledger.jobs.pairs(self._ledger.jobs.get(job), start=start)
        return (result for _, result in self._ledger.reviews.applied(pairs))

    def explain(
        self, record_id: str, job: int | None = None, heading: str | None = None
    ) -> list[Explanation]:
        """One for each record of this id in a job, by default the latest job that has it."""
        return explaining.explain(self._settings, self._ledger, record_id, job, heading)

    def inspect(self, job: int | None = None) -> Inspection:
        """What an operator should change, as a job shows it. By default that is the latest."""
        return control.inspect(self._settings, self._ledger, job)

    def next_record(self, reviewer: str, pile: Pile = _ALL_RECORDS) -> Sheet | None:
        """The next record to review. Nobody else gets it for half an hour."""
        return self._ledger.reviews.take(checked_name(reviewer), pile)

    def review(self, reviewer: str, job: int, position: int, choice: Choice) -> Review:
        sheet = self._ledger.reviews.sheet(job, position)
        review = make_review(
            choice, checked_name(reviewer), sheet.result, current_model(self._settings)
        )
        self._ledger.reviews.add(review, sheet)
        return review


def index(
    settings: Settings, records: Iterable[Record], observer: Observer | None = None
) -> Iterator[Result]:
    """Index records in this process. The observer sees each agent's result."""
    return (result for result, _ in _indexed(settings, records, LocalTokenCounter(), observer))


def _indexed(
    settings: Settings,
    records: Iterable[Record],
    tokens: TokenCounter,
    observer: Observer | None = None,
) -> Iterator[tuple[Result, RecordState]]:
    pipeline = local_pipeline(settings, current_model(settings), settings.config, observer)
    llm, rest = resources.open_llm(settings, settings.config, tokens), iter(records)
    while batch := list(itertools.islice(rest, settings.batch_size)):
        states = pipeline.process(batch, llm)
        yield from zip(pipeline.conclude(batch, states, memory_of(settings)), states, strict=True)

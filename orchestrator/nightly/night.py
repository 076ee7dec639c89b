"""One run of a nightly job: open it with the new records, and close it with the files.

The ledger holds its state, so whoever has the lock can take the next step.
"""

import itertools
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import ValidationError

from indexing.core.config import AgenticConfig
from indexing.core.errors import InputError, SchlagwerkError
from indexing.core.files import replacing
from indexing.core.messages import message
from indexing.core.records import Record
from indexing.formats.rows import clean
from indexing.model.store import ModelStore
from orchestrator.intake import store_input
from orchestrator.ledger import Ledger
from orchestrator.ledger.database import CHUNK
from orchestrator.ledger.jobs import Job
from orchestrator.ledger.nights import Night
from orchestrator.nightly.delivery import Delivered, Deliverer
from orchestrator.nightly.folder import read_folder
from orchestrator.nightly.marks import record_mark
from orchestrator.nightly.plan import NightInput, Plan
from orchestrator.nightly.report import describe

RETRY_SECONDS = 900
"""Seconds after which a run that could not read its source is due again."""
STUCK_SECONDS = 12 * 3600
"""Seconds without a result after which a run stands still."""
LOCK_WAIT = 2
"""Seconds to wait for the lock, which another process may hold only for a check."""


@dataclass(frozen=True)
class Report:
    """The report file of a run, its summary, and whether all could be read and indexed."""

    path: Path
    summary: str
    is_clean: bool


class NightRun:
    """Opens and closes the runs of one nightly job."""

    def __init__(self, ledger: Ledger, store: ModelStore, plan: Plan) -> None:
        self._ledger, self._store, self.plan = ledger, store, plan

    def lock(self, timeout: float = 0) -> AbstractContextManager[bool]:
        return self._ledger.database.lock(f"night-{self.plan.name}", timeout)

    def _latest(self) -> Night | None:
        return self._ledger.nights.latest().get(self.plan.name)

    def job(self) -> Job | None:
        """The job of the open run, if there is one."""
        night = self._latest()
        is_open = night and night.input and not night.ended
        return self._ledger.jobs.of_night(night.id) if night and is_open else None

    def is_due(self) -> bool:
        """Whether a run should open now. One run makes up for any number of missed nights."""
        night, now = self._latest(), time.time()
        if night is None:
            return True
        if night.ended:
            return night.started < self.plan.last_due(now)
        return not self.job() and (not night.problem or now - night.started > RETRY_SECONDS)

    def can_close(self) -> bool:
        return bool((job := self.job()) and (job.is_finished or job.state == "cancelled"))

    def give_up_if_stuck(self) -> Report | None:
        """Give up an open run that stands still, if a new one would have other means."""
        job = self.job()
        if not job or self.can_close() or time.time() - job.touched < STUCK_SECONDS:
            return None
        if job.setup == (self._store.require_current(), self.plan.config):
            return None
        return self.give_up(
            message("Job {job:d} stands still, and the model or settings have changed.", job=job.id)
        )

    def follow_settings(self) -> None:
        """Have workers close the open run by this plan, which may mend its format or output."""
        night, plan = self._latest(), self.plan.model_dump_json()
        if night and not night.ended and night.plan != plan:
            self._ledger.nights.update(night, plan=plan)

    def reopen_damaged(self) -> bool:
        """Have the damaged results of the open run made again, and return whether there are any."""
        job = self.job()
        if not job or job.state == "cancelled" or not self._ledger.jobs.find_damaged(job):
            return False
        return self._ledger.batches.reopen_faulty(job) > 0

    def open(self) -> Job:
        """Read the source, and create a job of its new and changed records."""
        plan, ledger, night_input = self.plan, self._ledger, NightInput()
        night = ledger.nights.begin(plan.name, plan.model_dump_json())
        if half_read := ledger.jobs.of_night(night.id):
            ledger.jobs.discard(half_read)
        try:
            self._make_output()
            model = self._store.require_current()
            name = message("nightly {name}", name=plan.name)
            job = ledger.jobs.open(uuid.uuid4().hex, [name], model, plan.config, night.id)
            records = self._new_records(night_input, model)
            job = store_input(
                ledger, job, records, plan.batch_size, partial(self._config_for, model)
            )
        except SchlagwerkError as error:
            self._fail(night, error)
            raise
        ledger.nights.update(night, input=night_input.model_dump_json(), problem=None)
        return job

    def _config_for(
        self, model: str, sample: Sequence[Record], config: AgenticConfig
    ) -> AgenticConfig:
        return self._store.open(model).config_for(sample, config)

    def _new_records(self, night_input: NightInput, model: str) -> Iterator[Record]:
        def marks(keys: list[int]) -> dict[int, int]:
            return self._ledger.nights.marks(self.plan.name, keys)

        # Imported here, so that workers and `enrich` start without an HTTP client.
        from orchestrator.nightly.harvest import harvest

        schemes = self._store.schemes(model, self.plan.config.schemes)
        read = read_folder if self.plan.schedule.folder else harvest
        records = read(self.plan, lambda key: marks([key]).get(key), night_input, schemes)
        tonight: dict[int, int] = {}
        while chunk := [(r, *record_mark(r)) for r in itertools.islice(records, CHUNK)]:
            known = marks([key for _, key, _ in chunk])
            for record, key, value in chunk:
                if tonight.get(key, known.get(key)) == value:
                    night_input.unchanged += 1
                else:
                    tonight[key] = value
                    yield record

    def close(self) -> Report:
        """Write the files and the report, and mark the records as delivered."""
        night, job = self._latest(), self.job()
        assert night and night.input and job
        if not job.is_finished or job.state == "cancelled":
            return self.give_up(f"Job {job.id} was cancelled.")
        try:
            night_input = NightInput.model_validate_json(night.input)
        except ValidationError:
            return self.give_up(
                message("The ledger's notes on job {job:d} are damaged.", job=job.id)
            )
        try:
            self._make_output()
            delivered = Deliverer(self._ledger, job, self.plan).deliver(partial(self._path, night))
            summary, details = describe(self._ledger, night_input, delivered)
            is_clean = not (delivered.failures or night_input.unreadable)
            report = self._report(night, summary, details, is_clean)
        except SchlagwerkError as error:
            self._fail(night, error)
            raise
        self._mark_as_delivered(night_input, delivered)
        self._ledger.nights.succeed(night, delivered.review_marks)
        return report

    def _mark_as_delivered(self, night_input: NightInput, delivered: Delivered) -> None:
        """Mark the records and the source. A record that has failed here may come again."""
        records = self._ledger.jobs.records(delivered.job)
        marks = (
            record_mark(record) for record in records if record.id not in delivered.may_come_again
        )
        self._ledger.nights.mark(self.plan.name, marks)
        if not delivered.has_lost_records:  # or the source is read again
            self._ledger.nights.mark(self.plan.name, night_input.marks.items())

    def give_up(self, why: str) -> Report:
        """End the open run without delivering anything, so that it holds up no later one."""
        night, job = self._latest(), self.job()
        assert night and job
        cause = clean(why + " " + message("Its records come again in the next run."))
        self._ledger.jobs.set_state(job, "cancelled")
        self._ledger.nights.update(night, ended=time.time(), problem=cause)
        self._make_output()
        return self._report(night, cause, [], is_clean=False)

    def _fail(self, night: Night, error: SchlagwerkError) -> None:
        with suppress(SchlagwerkError):
            self._report(
                night, message("The run has failed. {cause}", cause=error), [], is_clean=False
            )
        self._ledger.nights.update(night, problem=clean(str(error)))

    def _make_output(self) -> None:
        try:
            self.plan.output.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                message(
                    "The folder {folder} cannot be made: {cause}. Name another as the nightly "
                    "job's output.",
                    folder=self.plan.output,
                    cause=error.strerror,
                )
            ) from error

    def _path(self, night: Night, ending: str) -> Path:
        day = self.plan.local(night.started).date()
        return self.plan.output / f"{self.plan.name}-{day}-{night.id}.{ending}"

    def _report(self, night: Night, summary: str, details: list[str], is_clean: bool) -> Report:
        title = f"{self.plan.name}, {self.plan.local(night.started):%Y-%m-%d %H:%M %Z}"
        with replacing(path := self._path(night, "report.txt")) as stream:
            stream.write("\n".join([title, summary, "", *details, ""]).encode("utf-8", "replace"))
        return Report(path, f"{self.plan.name}: {summary}", is_clean)

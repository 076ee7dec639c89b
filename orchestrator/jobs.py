"""A job from its input to its last result, on workers or in this process."""

import hashlib
import itertools
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

from indexing.agents.meta import MetaAgent
from indexing.errors import InputError, SchlagwerkError
from indexing.formats.lines import STDIN
from indexing.formats.reading import read_records
from indexing.llm.questions import Answers
from indexing.records import Record
from indexing.results import Result
from indexing.settings import AgenticConfig
from orchestrator.ledger import Batch, Job, Ledger
from orchestrator.tally import Tally

Progress = Callable[[Tally], object]

LLM_BATCH_SIZE = 20
"""A language model takes seconds for a record, and results are kept batch by batch."""


@dataclass(frozen=True)
class Source:
    """What a job reads."""

    paths: Sequence[Path]
    limit: int | None = None
    format: str | None = None

    def records(self) -> Iterable[Record]:
        return itertools.islice(read_records(self.paths, self.format), self.limit)

    def identity(self) -> list[object]:
        return [type(self).__name__, self.limit, self.format, *map(_content, self.paths)]


def open_job(
    ledger: Ledger, source: Source, model: str, config: AgenticConfig, batch_size: int
) -> Job:
    """The job for this input, model and settings. One that was begun before is taken up again."""
    identity = [version("schlagwerk"), model, config.model_dump_json(), *source.identity()]
    fingerprint = hashlib.sha256(repr(identity).encode()).hexdigest()
    job = ledger.open_job(fingerprint, [str(path) for path in source.paths], model, config)
    if job.total is not None:
        ledger.reopen_faulty(job)
        return job
    if config.llm != "off":
        batch_size = min(batch_size, LLM_BATCH_SIZE)
    try:
        return ledger.take_in(job, source.records(), batch_size)
    except InputError:
        ledger.discard(job)
        raise


def _content(path: Path) -> tuple[str, str]:
    """A file's name is part of the results, in errors and in made-up ids."""
    if path == STDIN or (path.exists() and not path.is_file() and not path.is_dir()):
        return path.name, repr(time.time())  # a pipe can be read only once
    try:
        with path.open("rb") as stream:
            return path.name, hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from error


def give_up(ledger: Ledger, job: Job, batch: Batch, cause: str) -> None:
    """Halve a batch that broke, until the record to blame fails alone."""
    if batch.stop - batch.start > 1:
        ledger.split(batch)
        return
    [record] = ledger.records(batch)
    message = f"The record could not be indexed: {cause}. Run the job again to retry it."
    ledger.finish(batch, [Result.failure(record, message, job.model)], state="broken")


def run_here(
    ledger: Ledger, job: Job, meta: MetaAgent, llm: Answers | None, progress: Progress
) -> None:
    while True:
        # With none left to claim, take over what an ended or a parallel run has in flight.
        batches = ledger.claim(job, len(flying := ledger.in_flight(job)) + 1) or flying[:1]
        if not batches and ledger.tally(job).done == job.total:
            return
        for batch in batches:
            try:
                results = meta.run(ledger.records(batch), llm)
            except SchlagwerkError:
                raise
            except Exception as error:  # whatever one record causes must stop no other
                give_up(ledger, job, batch, f"{type(error).__name__}: {error}")
            else:
                ledger.finish(batch, results)
        progress(ledger.tally(job))

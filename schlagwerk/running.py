"""Finds workers for a job, and shows its progress and its end."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from indexing.agents.meta import MetaAgent
from indexing.model.loading import open_model
from indexing.model.store import ModelStore
from indexing.results import Result
from orchestrator.database import Database
from orchestrator.dispatch import run_on_workers
from orchestrator.jobs import Progress, Source, open_job, run_here
from orchestrator.ledger import Job, Ledger
from schlagwerk import language_model
from schlagwerk.locks import exclusive, running_up
from schlagwerk.progress import bar, count, say
from schlagwerk.services import start_workers
from schlagwerk.settings import Settings
from workers.app import LOCAL_QUEUES, QUEUES, unserved_queues
from workers.broker import Broker
from workers.cluster import Cluster, find_server
from workers.resources import Site, settle

NO_REDIS = (
    "Working in one process. To use every core, install Redis: "
    "`apt install redis-server` or `brew install redis`."
)
BATCHES_PER_WORKER = 2
PATIENCE = 15
SHOWN_FAILURES = 5


class Run:
    def __init__(self, settings: Settings, vocabulary: Path | None) -> None:
        self._settings = settings
        model = open_model(ModelStore(settings.models), vocabulary)
        self.meta = MetaAgent(model, settings.config)
        language_model.connect(settings)
        language_model.say_its_weight(self.meta)
        self.ledger = Ledger(Database(settings.ledger))
        if settings.profile == "catalogue" and not model.judge:
            say(f"{model.why_uncalibrated} Every record goes to review.")

    def complete(self, source: Source) -> Job:
        settings = self._settings
        with ExitStack() as stack:
            work = self._find_workers(stack)  # first, so that they start while the input is read
            version = self.meta.model.version
            job = open_job(self.ledger, source, version, settings.config, settings.batch_size)
            waiting = "Another command is running this very job. Waiting for it."
            stack.enter_context(
                exclusive(settings.home / f"job-{job.key}.lock", lambda: say(waiting))
            )
            work(job, stack.enter_context(self._progress(job)))
        return job

    def _find_workers(self, stack: ExitStack) -> Callable[[Job, Progress], None]:
        settings = self._settings
        queues = LOCAL_QUEUES if settings.llm == "off" else QUEUES
        url = settings.broker_url or running_up(settings.home)
        if settings.workers and url:
            broker = Broker(url)
            broker.check()
            check = _warn_of_missing_workers(broker, queues, self.ledger)
        elif settings.workers and (server := find_server()):
            cluster = stack.enter_context(Cluster(server))
            start_workers(cluster, settings, queues, private=True)
            broker, check = cluster.broker, lambda _: cluster.check()
        else:
            if not find_server():
                say(NO_REDIS)
            return self._work_here
        settle(Site(broker, settings.models, settings.ledger, settings.llm_access))
        waiters = 0 if settings.llm == "off" else settings.llm_parallel
        window = BATCHES_PER_WORKER * max(settings.workers, waiters)
        return lambda job, progress: run_on_workers(
            self.ledger, job, window, progress, lambda: check(job)
        )

    def _work_here(self, job: Job, progress: Progress) -> None:
        llm = language_model.connect(self._settings, self.ledger.tally(job).llm_tokens)
        run_here(self.ledger, job, self.meta, llm, progress)

    @contextmanager
    def _progress(self, job: Job) -> Iterator[Progress]:
        if done := self.ledger.tally(job).done:
            say(f"Resuming job {job.id}: {done:,} of {count(job.total or 0, 'record')} are done.")
        with bar("Indexing", job.total, done=done) as progress:
            yield lambda tally: progress.update(tally.done - progress.n)


def _warn_of_missing_workers(
    broker: Broker, needed: Sequence[str], ledger: Ledger
) -> Callable[[Job], None]:
    done, since = -1, time.monotonic()

    def check(job: Job) -> None:
        nonlocal done, since
        if (now := ledger.tally(job).done) != done:
            done, since = now, time.monotonic()
        elif time.monotonic() - since > PATIENCE:
            since = time.monotonic() + 3 * PATIENCE
            if broker.answers() and (queues := ",".join(unserved_queues(needed))):
                say(f"Waiting for a worker at {broker}: run `schlagwerk worker --queues {queues}`.")

    return check


def summary(ledger: Ledger, job: Job, output: Path, seconds: float) -> None:
    tally = ledger.tally(job)
    if tally.failed:
        for result in itertools.islice(ledger.results(job, "failed"), SHOWN_FAILURES):
            say(f"Failed: {Result.model_validate_json(result).error}")
    say(
        f"{count(tally.done, 'record')} in {seconds:.1f} s: {tally.accept:,} accepted, "
        f"{tally.review:,} for review, {tally.failed:,} failed; {tally.retried:,} retried."
    )
    if job.config.llm != "off":
        language_model.say_its_cost(tally, job.config.llm_token_budget)
    say(f"The results are in {output}." if str(output) != "-" else "The results are written.")

"""Keeps a bounded window of a job's batches in flight, and sends lost ones again."""

import time
from collections.abc import Callable
from contextlib import suppress

from kombu.exceptions import OperationalError
from redis import RedisError

from indexing.errors import ServiceError
from orchestrator.jobs import Progress
from orchestrator.ledger import Batch, Job, Ledger
from tasks.base import call
from workers.board import Board, Order, Ticket, take_problem
from workers.meter import SharedMeter
from workers.resources import site

POLL = 0.2
BROKER_PATIENCE = 120
GRACE = 5
"""Seconds between a batch's claim in the ledger and its board, before it counts as lost."""


def _ticket(job: Job, batch: Batch) -> Ticket:
    places = list(range(batch.stop - batch.start))
    return Ticket(job=job.key, batch=batch.start, delivery=batch.delivery, records=places)


def dispatch(ledger: Ledger, job: Job, window: int) -> None:
    for batch in ledger.claim(job, window):
        ticket = _ticket(job, batch)
        order = Order(model=job.model, config=job.config, size=len(ticket.records), window=window)
        try:
            Board(site().broker.client, ticket).open(order)
            call("meta.plan", ticket).delay()
        except (RedisError, OperationalError):
            ledger.release(batch)  # an open board would hide it from the sweeper
            raise


def sweep(ledger: Ledger, job: Job) -> None:
    """Release the batches whose board has expired or was lost with Redis."""
    for batch in ledger.in_flight(job, older_than=GRACE):
        if not Board(site().broker.client, _ticket(job, batch)).is_open():
            ledger.release(batch)


def withdraw(ledger: Ledger, job: Job) -> None:
    """Take back all batches in flight, so that the next run need not wait for their lease."""
    for batch in ledger.in_flight(job):
        ledger.release(batch)
        Board(site().broker.client, _ticket(job, batch)).close()


def run_on_workers(
    ledger: Ledger, job: Job, window: int, progress: Progress, check: Callable[[], None]
) -> None:
    """Feed the workers until every record has its result. `check` raises if they are gone."""
    broker = site().broker
    answered = time.monotonic()
    with suppress(RedisError):
        take_problem(broker.client, job.key)  # one of an earlier run may be mended by now
    try:
        while (tally := ledger.tally(job)).done < (job.total or 0):
            progress(tally)
            check()
            try:
                if problem := take_problem(broker.client, job.key):
                    raise ServiceError(problem)
                if job.config.llm != "off":
                    SharedMeter(broker.client, job.key).restore(tally.llm_tokens)
                sweep(ledger, job)
                dispatch(ledger, job, window)
                answered = time.monotonic()
            except (RedisError, OperationalError) as error:
                if time.monotonic() - answered > BROKER_PATIENCE:
                    raise ServiceError(
                        f"The broker at {broker} has failed for {BROKER_PATIENCE} seconds: "
                        f"{error} Nothing is lost: mend it, and run the command again."
                    ) from error
            time.sleep(POLL)
    except BaseException:
        with suppress(RedisError, ServiceError):
            withdraw(ledger, job)
        raise
    progress(tally)

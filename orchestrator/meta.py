"""The MetaAgent's tasks. They read the ledger's records, and store results and failures there."""

import logging
from functools import cache
from typing import Any

from celery.exceptions import ChordError, WorkerLostError

from indexing.agents.state import RESULTS, TRACE
from indexing.agents.steps import Call
from indexing.core.errors import OrchestrationError, ServiceError
from indexing.core.messages import message
from indexing.pipeline.runner import STEP_NAMES
from orchestrator.inspection import quality_warning
from orchestrator.ledger import Ledger
from orchestrator.ledger.batches import Batch
from orchestrator.ledger.jobs import Job
from orchestrator.running import dispatch
from tasks.agents import TaskContext, register, run_step
from tasks.canvas import REPORT_FAILURE, task_signature
from workers.app import app
from workers.batch_store import BatchId
from workers.broker import BROKER_ERRORS
from workers.resources import worker_settings

RECOVER = "meta.recover"

log = logging.getLogger("schlagwerk")


@cache
def ledger() -> Ledger:
    return Ledger(worker_settings().ledger_url)


def run_meta_step(context: TaskContext) -> None:
    """Run a step with the ledger's records. After the batch's last step, store its results."""
    job, batch = _look_up(context)
    if not run_step(context, lambda: ledger().batches.records(batch)):
        _store_results(context, job, batch)


def _look_up(context: TaskContext) -> tuple[Job, Batch]:
    if (job := ledger().jobs.with_key(context.batch.job_key)) is None:
        raise ServiceError(
            message(
                "Its ledger, {ledger}, does not have this job. Start the workers of the meta "
                "queue with the same SCHLAGWERK_HOME or SCHLAGWERK_DATABASE_URL as the command.",
                ledger=ledger().database,
            )
        )
    start = context.batch.start
    return job, Batch(job.id, start, start + context.info.size, context.batch.delivery)


def _store_results(context: TaskContext, job: Job, batch: Batch) -> None:
    states = context.store.load(range(context.info.size), (*RESULTS, TRACE))
    records = ledger().batches.records(batch)
    results = context.pipeline.conclude(records, states, ledger().reviews.of_works)
    is_ours = ledger().batches.finish(batch, results, [state.trace() for state in states])
    context.store.close()
    if not is_ours:
        return
    dispatch(ledger(), job)
    if (job := ledger().jobs.get(job.id)).is_finished:
        log.info("Job %d is finished: %s.", job.id, job.counts)
        if job.state == "submitted" and not job.night and (text := quality_warning(ledger(), job)):
            log.warning(text)


@app.task(name=REPORT_FAILURE, shared=False)  # type: ignore[untyped-decorator]
def report_failure(request: Any, error: BaseException, _: Any, batch: dict[str, Any]) -> None:
    """Send a broken task's cause to `meta.recover`: this worker may not have the ledger."""
    if isinstance(error, (*BROKER_ERRORS, ChordError)):
        return  # no record is to blame, or the member that broke has reported it
    task = request.task or "an agent"
    cause = f"{task} raised {type(error).__name__}: {error}"[:500]
    if isinstance(error, OrchestrationError):
        cause = str(error)
    elif isinstance(error, WorkerLostError):
        cause = message("its process died in {task}", task=task)
    call = Call(step=RECOVER, records=[], why=cause)
    task_signature(BatchId(**batch), call).set(link_error=None).delay()


def recover(context: TaskContext) -> None:
    """Note a batch's failure in the ledger, which sends it again in smaller parts."""
    job, batch = _look_up(context)
    if batch in ledger().batches.in_flight(job):
        log.warning("Job %d, batch %d: %s.", job.id, batch.start, context.call.why)
        ledger().batches.split_or_fail(job, batch, context.call.why)
        dispatch(ledger(), job)
    context.store.close()


register(RECOVER, recover)
for step_name in STEP_NAMES:
    if step_name.startswith("meta."):
        register(step_name, run_meta_step)

"""What an operator does with a job: submit, export, cancel, retry and prune it."""

import time
from collections.abc import Sequence

from indexing.errors import InputError, ServiceError
from orchestrator.dispatch import withdraw
from orchestrator.ledger import Ledger
from orchestrator.ledger.jobs import Job
from orchestrator.output import Output
from schlagwerk.operation.locks import shared_broker
from schlagwerk.settings import Settings
from schlagwerk.terminal.progress import count, say
from schlagwerk.work import language_model
from schlagwerk.work.output import say_where
from schlagwerk.work.running import Crew, summary
from schlagwerk.work.status import hindrance

DAY = 86_400


def find_job(ledger: Ledger, number: int | None) -> Job:
    """Without a number, the latest."""
    if number:
        return ledger.jobs.get(number)
    for job in ledger.jobs.latest(1):
        return job
    raise ServiceError(f"The ledger {ledger.database} has no job. Run `schlagwerk enrich` first.")


def submit(settings: Settings, ledger: Ledger, job: Job) -> None:
    """The workers' sweeper finds it in the ledger, so the broker need not be there yet."""
    if job.is_finished:
        say(f"Job {job.id} is finished already: `schlagwerk export {job.id} -o FILE`.")
    elif job.state == "held" and ledger.is_held(job):
        say(f"Another command is running job {job.id}.")
    else:
        job = ledger.jobs.set_state(job, "submitted")
        left = count((job.total or 0) - job.tally.done, "record")
        say(f"Job {job.id} is submitted with {left}: `schlagwerk status {job.id} --watch`.")
        if text := hindrance(settings, job):
            say(text)


def export(ledger: Ledger, job: Job, output: Output, partial: bool) -> int:
    if not job.is_finished and not partial:
        raise InputError(
            f"Job {job.id} is not finished: {job.tally.done:,} records are done. Wait with "
            f"`schlagwerk status {job.id} --watch`, or export those with --partial."
        )
    counts = output.write(ledger, job)
    say(f"Job {job.id}, {count(job.tally.done, 'record')}: {job.tally}.")
    say_where(output, job, counts)
    return 1 if job.tally.failed else 0


def cancel(settings: Settings, ledger: Ledger, job: Job) -> None:
    if job.is_finished:
        say(f"Job {job.id} is finished already.")
        return
    job = withdraw(ledger, job, "cancelled", shared_broker(settings))
    kept = count(job.tally.done, "result")
    say(f"Job {job.id} is cancelled with {kept}. `schlagwerk retry {job.id}` goes on with it.")


def retry(settings: Settings, ledger: Ledger, job: Job) -> int:
    if job.total is None:
        raise InputError(f"The input of job {job.id} was not read to its end. Submit it again.")
    started = time.monotonic()
    reopened, job = ledger.batches.reopen_faulty(job), ledger.jobs.get(job.id)
    say(f"Job {job.id}: {count(reopened, 'record')} to try again.")
    if job.tally.failed:
        say(
            f"{count(job.tally.failed, 'record')} could not be read, which no retry mends. "
            f"`schlagwerk export {job.id} --only failed` says why: correct them in the input."
        )
    if job.is_finished:
        return 1 if job.tally.failed else 0
    if settings.workers and shared_broker(settings):
        submit(settings, ledger, job)
        return 0
    language_model.connect(settings, job.config)
    with Crew(settings, ledger, job.config) as crew:
        job = crew.finish(job)
    return summary(ledger, job, time.monotonic() - started)


def prune(ledger: Ledger, numbers: Sequence[int], days: float | None, traces_only: bool) -> None:
    open_nights = {night.id for night in ledger.nights.latest().values() if not night.ended}

    def has_ended(job: Job) -> bool:
        is_over = job.is_finished or job.state == "cancelled"
        return is_over and job.night not in open_nights

    chosen = [ledger.jobs.get(number) for number in dict.fromkeys(numbers)]
    if unfinished := next((job for job in chosen if not has_ended(job)), None):
        raise InputError(f"Job {unfinished.id} has not ended. Cancel it, or wait for it.")
    if days is not None:
        pool = chosen or filter(has_ended, ledger.jobs.latest(None))
        chosen = [job for job in pool if job.touched <= time.time() - days * DAY]
    for job in chosen:
        (ledger.jobs.drop_traces if traces_only else ledger.jobs.discard)(job)
    ledger.database.shrink()
    say(f"Removed {'the traces of ' * traces_only}{count(len(chosen), 'job')}.")

"""The commands that submit, follow, export and remove jobs."""

import datetime as dt
import getpass
from pathlib import Path
from typing import Any

import click

from schlagwerk.commands import options
from schlagwerk.commands.options import JOB, PATH, load_settings, settings_and_ledger
from schlagwerk.terminal import count, say

_DECISIONS = {"accepted": "accept", "review": "review", "failed": "failed"}


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=PATH)
@options.limit
@options.indexing
@options.source_format
def submit(
    inputs: tuple[Path, ...],
    limit: int | None,
    vocabulary: Path | None,
    source_format: str | None,
    **flags: Any,
) -> None:
    """Hand INPUTS to the workers as a job, and print its number."""
    from orchestrator.intake import Input
    from orchestrator.ledger import Ledger
    from schlagwerk.jobs import control
    from schlagwerk.jobs.running import checked_model, read_job

    settings = load_settings(**flags)
    model, ledger = checked_model(settings, vocabulary), Ledger(settings.ledger_url)
    source = Input(inputs, limit, source_format)
    job = read_job(settings, ledger, source, model)
    control.submit(settings, ledger, job)
    click.echo(job.id)


@click.command()
@click.argument("job", type=JOB, required=False)
@click.option("--watch", is_flag=True, help="Follow JOB, or the latest job, to its end.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON; with --watch, a line a change.")
def status(job: int | None, watch: bool, as_json: bool) -> int:
    """Show how far JOB has come, or list the jobs."""
    from schlagwerk.jobs.control import checked_job, find_job
    from schlagwerk.jobs.status import follow, overview, status_of, table

    settings, ledger = settings_and_ledger()
    if watch:
        return follow(settings, ledger, find_job(ledger, job), as_json)
    statuses = (
        [status_of(settings, ledger, checked_job(ledger, job))]
        if job
        else overview(settings, ledger)
    )
    objects = ",".join(status.model_dump_json() for status in statuses)
    click.echo((objects if job else f"[{objects}]") if as_json else table(statuses))
    return 0


@click.command()
@click.argument("job", type=JOB, required=False)
@click.option("-o", "--output", default="-", type=PATH, help=options.OUTPUT_HELP)
@click.option(
    "--only", type=click.Choice(list(_DECISIONS)), multiple=True, help="Only these records."
)
@click.option("--partial", is_flag=True, help="Export what an unfinished job has so far.")
@click.option("--withdraw", is_flag=True, help="Write what takes the job's fields out again.")
@click.option("--reviewed", is_flag=True, help="Write the reviewed records of all jobs instead.")
@options.since
@options.target_format
@options.change
def export(
    job: int | None,
    output: Path,
    only: tuple[str, ...],
    partial: bool,
    withdraw: bool,
    reviewed: bool,
    since: dt.datetime | None,
    target_format: str | None,
    change: str,
) -> int:
    """Write the results of JOB, or of the latest job."""
    from schlagwerk.jobs import control, exporting

    if since and not reviewed:
        raise click.UsageError("--since needs --reviewed.")
    if reviewed and (job or only or partial or withdraw):
        raise click.UsageError("--reviewed takes no JOB, --only, --partial or --withdraw.")
    settings, ledger = settings_and_ledger()
    if reviewed:
        target = exporting.checked_output(settings, output, target_format, [], change)
        return exporting.export_reviewed(ledger, target, since)
    found = control.find_job(ledger, job)
    inputs, decisions = list(map(Path, found.inputs)), sorted({_DECISIONS[name] for name in only})
    target = exporting.checked_output(
        settings, output, target_format, inputs, change, decisions, withdraw
    )
    return exporting.export(ledger, found, target, partial)


@click.command()
@click.argument("table", type=PATH)
@click.option("--reviewer", metavar="NAME", help="Who has filled it in. Default: your login name.")
@click.option("--job", type=JOB, metavar="ID", help="Default: the latest job with each record.")
def review(table: Path, reviewer: str | None, job: int | None) -> int:
    """Read back the reviews in TABLE: exported rows whose decision was changed to accept."""
    from schlagwerk.jobs.resources import current_model
    from schlagwerk.services.review_tables import ReviewTable, say_outcome

    settings, ledger = settings_and_ledger()
    name = getpass.getuser() if reviewer is None else reviewer
    return say_outcome(table, ReviewTable(ledger, current_model(settings), name, job).read(table))


@click.command()
@click.argument("job", type=JOB)
def cancel(job: int) -> None:
    """Stop JOB. Its results are kept."""
    from schlagwerk.jobs import control

    settings, ledger = settings_and_ledger()
    control.cancel(settings, ledger, ledger.jobs.get(job))


@click.command()
@click.argument("job", type=JOB, required=False)
@options.workers
def retry(job: int | None, workers: int | None) -> int:
    """Index the failed and unfinished records of JOB, or of the latest job."""
    from schlagwerk.jobs import control

    settings, ledger = settings_and_ledger(workers=workers)
    return control.retry(settings, ledger, control.find_job(ledger, job))


@click.command()
@click.option("--job", type=JOB, metavar="ID", help="Default: the latest job.")
@click.option(
    "--code",
    "agent",
    metavar="AGENT",
    help="Also have the language model read this agent's source, prompts and failures.",
)
@options.llm_model
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON.")
def inspect(job: int | None, agent: str | None, llm_model: str | None, as_json: bool) -> None:
    """Read a job's history, and say which settings to change."""
    from schlagwerk.jobs import control

    settings, ledger = settings_and_ledger(llm_model=llm_model)
    control.show_inspection(control.inspect(settings, ledger, job, agent), agent, as_json)


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@options.workers
def nightly(names: tuple[str, ...], workers: int | None) -> int:
    """Run the nightly jobs of the settings now, or those named."""
    from schlagwerk.jobs.nights import run_nights

    return run_nights(load_settings(workers=workers), names)


@click.command()
@click.argument("numbers", nargs=-1, type=click.IntRange(min=1), metavar="[JOB]...")
@click.option(
    "--older-than",
    "days",
    type=click.FloatRange(min=0),
    metavar="DAYS",
    help="The jobs that ended at least so long ago.",
)
@click.option("--traces-only", is_flag=True, help="Keep the results, without evidence and notes.")
@click.option("--models", is_flag=True, help="Remove old models, but those of the jobs that stay.")
def prune(numbers: tuple[int, ...], days: float | None, traces_only: bool, models: bool) -> None:
    """Remove finished or cancelled jobs, and old models."""
    from indexing.core.errors import ModelError
    from indexing.model.store import ModelStore
    from orchestrator.ledger.database import LEARNING
    from schlagwerk.jobs import control

    if not (names_jobs := numbers or days is not None) and (traces_only or not models):
        raise click.UsageError("Name jobs, or give --older-than or --models.")
    settings, ledger = settings_and_ledger()
    if names_jobs:
        control.prune(ledger, numbers, days, traces_only)
    if models:
        store, needed = ModelStore(settings.models), (job.model for job in ledger.jobs.latest(None))
        with ledger.database.lock(LEARNING) as is_free:
            if not is_free:
                raise ModelError("A training is running. Prune the models when it has ended.")
            removed = store.prune(needed) if store.versions() else []
        say(f"Removed {count(len(removed), 'model')}.")

from pathlib import Path
from typing import Any

import click

from schlagwerk.commands import options

JOB = click.IntRange(min=1)
_DECISIONS = {"accepted": "accept", "review": "review", "failed": "failed"}


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=options.PATH)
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
    from schlagwerk.settings import load_settings
    from schlagwerk.work import jobs
    from schlagwerk.work.running import checked_model, read_job

    settings = load_settings(**flags)
    model, ledger = checked_model(settings, vocabulary).version, Ledger(settings.ledger_url)
    source = Input(inputs, limit, source_format)
    job = read_job(settings, ledger, source, model)
    jobs.submit(settings, ledger, job)
    click.echo(job.id)


@click.command()
@click.argument("job", type=JOB, required=False)
@click.option("--watch", is_flag=True, help="Follow JOB, or the latest job, to its end.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON; with --watch, a line a change.")
def status(job: int | None, watch: bool, as_json: bool) -> int:
    """Show how far JOB has come, or list the jobs."""
    from orchestrator.ledger import Ledger
    from schlagwerk.settings import load_settings
    from schlagwerk.work.jobs import find_job
    from schlagwerk.work.status import follow, overview, status_of, table

    ledger = Ledger((settings := load_settings()).ledger_url)
    if watch:
        return follow(settings, ledger, find_job(ledger, job), as_json)
    own = [status_of(settings, ledger, ledger.jobs.get(job))] if job else overview(settings, ledger)
    objects = ",".join(status.model_dump_json() for status in own)
    click.echo((objects if job else f"[{objects}]") if as_json else table(own))
    return 0


@click.command()
@click.argument("job", type=JOB, required=False)
@click.option("-o", "--output", default="-", type=options.PATH, help=options.OUTPUT_HELP)
@click.option(
    "--only", type=click.Choice(list(_DECISIONS)), multiple=True, help="Only these records."
)
@click.option("--partial", is_flag=True, help="Export what an unfinished job has so far.")
@click.option("--withdraw", is_flag=True, help="Write what takes the job's fields out again.")
@options.target_format
@options.change
def export(
    job: int | None,
    output: Path,
    only: tuple[str, ...],
    partial: bool,
    withdraw: bool,
    target_format: str | None,
    change: str,
) -> int:
    """Write the results of JOB, or of the latest job."""
    from orchestrator.ledger import Ledger
    from schlagwerk.settings import load_settings
    from schlagwerk.work import jobs
    from schlagwerk.work.output import checked_output

    ledger = Ledger((settings := load_settings()).ledger_url)
    own = jobs.find_job(ledger, job)
    inputs, decisions = list(map(Path, own.inputs)), sorted({_DECISIONS[name] for name in only})
    target = checked_output(settings, output, target_format, inputs, change, decisions, withdraw)
    return jobs.export(ledger, own, target, partial)


@click.command()
@click.argument("job", type=JOB)
def cancel(job: int) -> None:
    """Stop JOB. Its results are kept."""
    from orchestrator.ledger import Ledger
    from schlagwerk.settings import load_settings
    from schlagwerk.work import jobs

    ledger = Ledger((settings := load_settings()).ledger_url)
    jobs.cancel(settings, ledger, ledger.jobs.get(job))


@click.command()
@click.argument("job", type=JOB, required=False)
@options.workers
def retry(job: int | None, workers: int | None) -> int:
    """Index the failed and unfinished records of JOB, or of the latest job."""
    from orchestrator.ledger import Ledger
    from schlagwerk.settings import load_settings
    from schlagwerk.work import jobs

    ledger = Ledger((settings := load_settings(workers=workers)).ledger_url)
    return jobs.retry(settings, ledger, jobs.find_job(ledger, job))

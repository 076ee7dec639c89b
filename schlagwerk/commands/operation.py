import click

from schlagwerk.commands import options


@click.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@options.workers
def nightly(names: tuple[str, ...], workers: int | None) -> int:
    """Run the nightly jobs of the settings now, or those named."""
    from schlagwerk.settings import load_settings
    from schlagwerk.work.nightly import run_nights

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
    from indexing.model.store import ModelStore
    from orchestrator.ledger import Ledger
    from schlagwerk.settings import load_settings
    from schlagwerk.terminal.progress import count, say
    from schlagwerk.work import jobs

    if not (names_jobs := numbers or days is not None) and (traces_only or not models):
        raise click.UsageError("Name jobs, or give --older-than or --models.")
    ledger = Ledger((settings := load_settings()).ledger_url)
    if names_jobs:
        jobs.prune(ledger, numbers, days, traces_only)
    if models:
        store, needed = ModelStore(settings.models), (job.model for job in ledger.jobs.latest(None))
        removed = store.prune(needed) if store.versions() else []
        say(f"Removed {count(len(removed), 'model')}.")


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print the findings as JSON.")
@click.option(
    "--alive", is_flag=True, help="Check only that a worker or beat of this host reaches Redis."
)
@options.sources
def doctor(as_json: bool, alive: bool, sources: tuple[str, ...]) -> int:
    """Check the installation, and say how to mend it."""
    import json

    from schlagwerk.operation.doctor import examine, life_signs
    from schlagwerk.settings import load_settings
    from schlagwerk.terminal.logs import printable

    findings = (life_signs if alive else examine)(load_settings(sources=sources))
    lines = (f"{own.state:<9}{own.check:<16}{own.text}" for own in findings)
    objects = [own._asdict() for own in findings]
    click.echo(json.dumps(objects) if as_json else printable("\n".join(lines)))
    return int(any(own.state == "fault" for own in findings))

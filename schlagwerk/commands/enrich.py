from pathlib import Path
from typing import Any

import click

from schlagwerk.commands import options


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=options.PATH)
@click.option("-o", "--output", required=True, type=options.PATH, help=options.OUTPUT_HELP)
@options.limit
@options.workers
@options.indexing
@options.source_format
@options.target_format
@options.change
def enrich(
    inputs: tuple[Path, ...],
    output: Path,
    limit: int | None,
    vocabulary: Path | None,
    source_format: str | None,
    target_format: str | None,
    change: str,
    **flags: Any,
) -> int:
    """Give each record of INPUTS its headings and classes. Run again, it resumes."""
    import time

    from orchestrator.intake import Input
    from orchestrator.ledger import Ledger
    from schlagwerk.settings import load_settings
    from schlagwerk.work.output import checked_output, say_where
    from schlagwerk.work.running import Crew, checked_model, read_job, summary

    started = time.monotonic()
    settings = load_settings(**flags)
    read = [*inputs, *filter(None, [vocabulary])]
    target = checked_output(settings, output, target_format, read, change)
    model, ledger = checked_model(settings, vocabulary).version, Ledger(settings.ledger_url)
    with Crew(settings, ledger, settings) as crew:
        source = Input(inputs, limit, source_format)
        job = crew.finish(read_job(settings, ledger, source, model))
    counts = target.write(ledger, job)
    status = summary(ledger, job, time.monotonic() - started)
    say_where(target, job, counts)
    return status

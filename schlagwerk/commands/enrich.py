from pathlib import Path
from typing import Any

import click

from schlagwerk.commands import options


@click.command()
@click.argument("inputs", nargs=-1, required=True, type=options.PATH)
@click.option("-o", "--output", required=True, type=options.PATH, help="A .jsonl or .csv file.")
@options.limit
@options.workers
@options.indexing
@options.source_format
@options.target_format
def enrich(
    inputs: tuple[Path, ...],
    output: Path,
    limit: int | None,
    vocabulary: Path | None,
    source_format: str | None,
    target_format: str | None,
    **flags: Any,
) -> int:
    """Give each record of INPUTS its headings and classes. Run again, it resumes."""
    import time

    from indexing.formats.writing import output_format, write_results
    from orchestrator.intake import Source, open_job
    from orchestrator.ledger import Ledger
    from schlagwerk.jobs import guard_output, say_where
    from schlagwerk.running import Crew, checked_model, summary
    from schlagwerk.settings import load_settings

    started = time.monotonic()
    settings = load_settings(**flags)
    target_format = target_format or output_format(output)
    guard_output(settings, output, [*inputs, *filter(None, [vocabulary])])
    model, ledger = checked_model(settings, vocabulary).version, Ledger(settings.ledger_url)
    with Crew(settings, ledger, with_llm=settings.llm != "off") as crew:
        source = Source(inputs, limit, source_format)
        job = crew.finish(open_job(ledger, source, model, settings.config, settings.batch_size))
    write_results(ledger.jobs.results(job), output, target_format)
    status = summary(ledger, job, time.monotonic() - started)
    say_where(output)
    return status

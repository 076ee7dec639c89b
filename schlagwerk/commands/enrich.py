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
@click.option(
    "--to",
    "target_format",
    type=click.Choice(["jsonl", "csv", "tsv"], case_sensitive=False),
    help="The output's format, where its name does not tell.",
)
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

    from indexing.files import check_output
    from indexing.formats.writing import output_format, write_results
    from orchestrator.jobs import Source
    from schlagwerk.running import Run, summary
    from schlagwerk.settings import load_settings

    started = time.monotonic()
    settings = load_settings(**flags)
    target_format = target_format or output_format(output)
    check_output(output, [*inputs, *filter(None, [vocabulary])])
    run = Run(settings, vocabulary)
    job = run.complete(Source(inputs, limit, source_format))
    write_results(run.ledger.results(job), output, target_format)
    summary(run.ledger, job, output, time.monotonic() - started)
    return 1 if run.ledger.tally(job).failed else 0

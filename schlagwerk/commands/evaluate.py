from pathlib import Path
from typing import Any

import click

from schlagwerk.commands import options


@click.command("eval")
@click.argument("file", type=options.PATH)
@options.limit
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@click.option(
    "--report",
    type=click.Path(path_type=Path),
    help="Where the HTML report goes (default: reports/ in the home folder).",
)
@options.workers
@options.indexing
@options.source_format
def evaluate(
    file: Path,
    limit: int | None,
    as_json: bool,
    report: Path | None,
    vocabulary: Path | None,
    source_format: str | None,
    **flags: Any,
) -> None:
    """Measure the model on records that librarians have indexed."""
    from orchestrator.intake import Input
    from schlagwerk.preparation.evaluation import run_evaluation
    from schlagwerk.settings import load_settings

    source = Input([file], limit, source_format)
    run_evaluation(load_settings(**flags), source, vocabulary, report, as_json)

from pathlib import Path

import click

from schlagwerk.commands import options


@click.command()
@click.argument("files", nargs=-1, required=True, type=options.PATH)
@options.limit
@click.option(
    "--semantic/--no-semantic",
    default=None,
    help="Train the semantic search too (default: if its extra is installed).",
)
@click.option(
    "--workers",
    type=click.IntRange(min=1),
    metavar="N",
    help="Processes to train with (default: one for each core).",
)
@options.source_format
def train(
    files: tuple[Path, ...],
    limit: int | None,
    semantic: bool | None,
    workers: int | None,
    source_format: str | None,
) -> None:
    """Learn from the records in FILES, which librarians have indexed."""
    import itertools

    from indexing.formats.reading import read_records
    from schlagwerk.settings import load_settings
    from schlagwerk.training import run_training

    records = itertools.islice(read_records(files, source_format), limit)
    run_training(load_settings(workers=workers), records, ", ".join(map(str, files)), semantic)

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import click

from schlagwerk.commands import options


@click.command()
@click.argument("files", nargs=-1, type=options.PATH)
@options.limit
@options.semantic
@click.option(
    "--workers",
    type=click.IntRange(min=1),
    metavar="N",
    help="Processes to train with (default: one for each core).",
)
@click.option("--reviews", is_flag=True, help="Train again with the reviews, in place of FILES.")
@click.option("--specialist", metavar="NAME", help="Train this specialist, on its part of FILES.")
@click.option("--llm", is_flag=True, help="Also learn the language model's weight, on a sample.")
@click.option("--only-llm", is_flag=True, help="Learn only that, from records new to the model.")
@click.option(
    "--llm-sample",
    type=click.IntRange(min=30),
    default=200,
    show_default=True,
    metavar="N",
    help="The records to ask it about.",
)
@options.llm_model
@options.source_format
def train(
    files: tuple[Path, ...],
    limit: int | None,
    semantic: bool | None,
    reviews: bool,
    specialist: str | None,
    llm: bool,
    only_llm: bool,
    llm_sample: int,
    source_format: str | None,
    **flags: Any,
) -> None:
    """Learn from the records in FILES, which librarians have indexed."""
    import itertools

    from indexing.formats.reading import read_records
    from indexing.records import Record
    from schlagwerk.preparation.training import learn_from_reviews, run_training
    from schlagwerk.preparation.weighing import run_weighing, set_aside
    from schlagwerk.settings import load_settings
    from schlagwerk.work import language_model

    settings, source = load_settings(**flags), ", ".join(map(str, files))
    if reviews == bool(files) or (reviews and (llm or only_llm or limit or semantic is not None)):
        raise click.UsageError("Name FILES, or give --reviews alone.")
    if specialist and (reviews or llm or only_llm):
        raise click.UsageError("--specialist goes with FILES, and not with --llm or --reviews.")
    if reviews:
        learn_from_reviews(settings)
        return
    records: Iterable[Record] = itertools.islice(read_records(files, source_format), limit)
    asking = settings.changed(llm="always" if llm or only_llm else "off", profile="catalogue")
    asking = asking.changed(plugins=(), specialists={}, llm_voters=())  # the ranker's partner alone
    if not (answers := language_model.connect(asking)):
        run_training(settings, records, source, semantic, specialist)
        return
    if not only_llm:
        kept, records = set_aside(list(records), llm_sample)
        run_training(settings, kept, source, semantic)
    if only_llm or records:
        run_weighing(asking, answers, records, llm_sample)


@click.command()
def rollback() -> None:
    """Go back to the model before the current one."""
    from indexing.model.store import ModelStore
    from schlagwerk.settings import load_settings
    from schlagwerk.terminal.progress import say

    say(f"The model is now {ModelStore(load_settings().models).go_back()} again.")

import os
from pathlib import Path
from typing import Any

import click

from schlagwerk.commands import options


@click.command()
@click.argument("text", nargs=-1, required=True, metavar="TEXT|FILE|DOI|ISBN|URL|-")
@click.option("--json", "as_json", is_flag=True, help="Print the result as one line of JSON.")
@options.indexing
def suggest(text: tuple[str, ...], as_json: bool, vocabulary: Path | None, **flags: Any) -> None:
    """Index one text at once, and show each agent's steps."""
    from indexing.formats.reading import read_text
    from indexing.model.loading import open_model
    from indexing.model.store import ModelStore
    from indexing.remote.identifying import identify, named_work
    from schlagwerk.settings import load_settings
    from schlagwerk.terminal.display import show_result, show_step
    from schlagwerk.work import language_model
    from schlagwerk.work.memory import memory_of
    from schlagwerk.work.models import local_agent

    settings = load_settings(**flags)
    model = open_model(ModelStore(settings.models), vocabulary)
    meta, given = local_agent(settings, model, settings.config, show_step), " ".join(text)
    named = None if os.path.isfile(given) else named_work(given)  # noqa: PTH113
    record = identify(given, *named, meta.search.researcher) if named else read_text(given)
    llm = language_model.connect(settings)
    language_model.say_its_weight(meta)
    [result] = meta.run([record], llm, memory_of(settings))
    if as_json:
        click.echo(result.model_dump_json())
    else:
        show_result(result)

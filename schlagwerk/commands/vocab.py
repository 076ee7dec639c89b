from pathlib import Path
from typing import Any

import click

from indexing.vocabulary.edition import ENTITY_TYPES
from schlagwerk.commands.options import PATH


@click.group()
def vocab() -> None:
    """Load vocabularies, class schemes and concordances."""


@vocab.command()
@click.argument("files", nargs=-1, required=True, type=PATH)
@click.option(
    "--scheme",
    type=click.Choice(["gnd", "dk", "rvk", "ddc", "bk"], case_sensitive=False),
    default="gnd",
    show_default=True,
    help="What the files hold: subject headings, or a class scheme's captions.",
)
@click.option("--concordance", is_flag=True, help="The files map one scheme to another.")
@click.option("--add", is_flag=True, help="Add the headings to the loaded ones, or update those.")
@click.option(
    "--entity-type",
    "entity_types",
    type=click.Choice(ENTITY_TYPES),
    multiple=True,
    help="Load only these kinds of heading.",
)
@click.option("--language", default="de", help="Of the labels, where there are several (de).")
def load(
    files: tuple[Path, ...],
    scheme: Any,
    concordance: bool,
    add: bool,
    entity_types: tuple[str, ...],
    language: str,
) -> None:
    """Load FILES. Together they replace the edition that was loaded before."""
    from indexing.model.store import ModelStore
    from schlagwerk.preparation import vocabularies
    from schlagwerk.settings import load_settings

    if (add or entity_types) and (concordance or scheme != "gnd"):
        raise click.UsageError("--add and --entity-type are for headings. Name all files at once.")
    store = ModelStore(load_settings().models)
    if concordance:
        vocabularies.load_concordances(store, files)
    elif scheme == "gnd":
        vocabularies.load_headings(store, files, language, entity_types, add)
    else:
        vocabularies.load_classes(store, files, scheme, language)

from pathlib import Path
from typing import Any

import click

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
def load(files: tuple[Path, ...], scheme: Any, concordance: bool) -> None:
    """Load FILES. Together they replace the edition that was loaded before."""
    from indexing.model import loading
    from indexing.model.store import ModelStore
    from indexing.vocabulary.reading import read_classes, read_concordance, read_headings
    from schlagwerk.progress import count, say
    from schlagwerk.settings import load_settings

    store = ModelStore(load_settings().models)
    if concordance:
        mappings = read_concordance(files)
        version = loading.load_concordances(store, mappings)
        loaded = ", ".join(
            f"{count(len(own), 'mapping')} from {source.upper()} to {target.upper()}"
            for (source, target), own in mappings.items()
        )
    elif scheme == "gnd":
        headings = read_headings(files)
        version, loaded = loading.load_vocabulary(store, headings), count(len(headings), "heading")
    else:
        entries = read_classes(files)
        version = loading.load_classes(store, scheme, entries)
        loaded = count(len(entries), f"{scheme.upper()} class", f"{scheme.upper()} classes")
    say(f"Loaded {loaded}. The model is now {version}, in {store.folder}.")

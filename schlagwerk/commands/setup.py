import sys

import click

from schlagwerk.commands import options


@click.command()
@click.option("-y", "--yes", is_flag=True, help="Do not ask before downloading.")
@click.option("--no-training", is_flag=True, help="Only the vocabularies, to train on your own.")
@options.limit
@options.semantic
def setup(yes: bool, no_training: bool, limit: int | None, semantic: bool | None) -> int:
    """Download the GND and public records, and train. Run again, it resumes."""
    from schlagwerk.preparation.setup import Setup
    from schlagwerk.settings import load_settings

    steps = Setup(load_settings(setup_records="" if no_training else None), limit, semantic)
    steps.show()
    if not yes and sys.stdin.isatty():
        click.confirm("Go on?", default=True, abort=True, err=True)
    return steps.run()

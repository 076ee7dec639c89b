import sys

import click

from schlagwerk.commands import options


@click.command()
@click.option("-y", "--yes", is_flag=True, help="Do not ask before downloading.")
@options.limit
@options.semantic
def setup(yes: bool, limit: int | None, semantic: bool | None) -> int:
    """Download the GND and public training records, and train. Run again, it resumes."""
    from schlagwerk.settings import load_settings
    from schlagwerk.setup import Setup

    steps = Setup(load_settings(), limit, semantic)
    steps.show()
    if not yes and sys.stdin.isatty():
        click.confirm("Go on?", default=True, abort=True, err=True)
    return steps.run()

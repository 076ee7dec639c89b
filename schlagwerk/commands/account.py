import sys

import click


@click.group()
def account() -> None:
    """Manage the logins of the review desk and the API."""


@account.command()
@click.argument("name")
def add(name: str) -> None:
    """Add NAME, or give it a new password, which is asked for or read from standard input."""
    from schlagwerk.operation.accounts import Accounts
    from schlagwerk.settings import load_settings

    accounts = Accounts(load_settings().home)
    if sys.stdin.isatty():
        accounts.add(name, click.prompt("Password", hide_input=True, confirmation_prompt=True))
    else:
        accounts.add(name, sys.stdin.readline().rstrip("\r\n"))


@account.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove NAME. Its reviews stay."""
    from schlagwerk.operation.accounts import Accounts
    from schlagwerk.settings import load_settings

    Accounts(load_settings().home).remove(name)


@account.command("list")
def list_names() -> None:
    """Print the names."""
    from schlagwerk.operation.accounts import Accounts
    from schlagwerk.settings import load_settings

    for name in Accounts(load_settings().home).names():
        click.echo(name)

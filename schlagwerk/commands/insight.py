import click

from schlagwerk.commands import options

_JOB = click.IntRange(min=1)


@click.command()
@click.argument("record_id")
@click.option("--job", type=_JOB, metavar="ID", help="Default: the latest job with the record.")
@click.option("--heading", metavar="ID|LABEL", help="Say why the record has this heading or not.")
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON.")
def explain(record_id: str, job: int | None, heading: str | None, as_json: bool) -> None:
    """Show what each agent did with a record, and why."""
    from orchestrator.ledger import Ledger
    from schlagwerk.settings import load_settings
    from schlagwerk.work import explaining

    ledger = Ledger((settings := load_settings()).ledger_url)
    explaining.show(ledger, explaining.explain(settings, ledger, record_id, job, heading), as_json)


@click.command()
@click.option("--job", type=_JOB, metavar="ID", help="Default: the latest job.")
@click.option(
    "--code",
    "agent",
    metavar="AGENT",
    help="Also have the language model read this agent's source, prompts and failures.",
)
@options.llm_model
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON.")
def inspect(job: int | None, agent: str | None, llm_model: str | None, as_json: bool) -> None:
    """Read a job's history, and say which settings to change."""
    from orchestrator.ledger import Ledger
    from schlagwerk.settings import load_settings
    from schlagwerk.work import inspecting

    ledger = Ledger((settings := load_settings(llm_model=llm_model)).ledger_url)
    inspecting.show(inspecting.inspect(settings, ledger, job, agent), agent, as_json)

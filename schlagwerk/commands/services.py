import click

PORT = click.IntRange(1, 65535)
host = click.option(
    "--host",
    default="127.0.0.1",
    show_default=True,
    help="The address to listen on. Any but loopback needs accounts and SCHLAGWERK_PASSWORD.",
)


@click.command()
@click.option("--queues", metavar="NAME,...", help="The queues to serve (default: all).")
@click.option(
    "--concurrency",
    type=click.IntRange(min=1),
    metavar="N",
    help="Worker processes (default: one for each core; llm_parallel, remote_parallel).",
)
@click.option("--private", is_flag=True, hidden=True)
@click.argument("more_queues", nargs=-1, metavar="")
def worker(
    queues: str | None, concurrency: int | None, private: bool, more_queues: tuple[str, ...]
) -> int:
    """Run agents for the broker in SCHLAGWERK_BROKER_URL, or for a running `up`."""
    from schlagwerk.operation.services import run_worker
    from schlagwerk.settings import load_settings

    names = " ".join([queues or "", *more_queues]).replace(",", " ").split()
    setting = f"{names[0]}_parallel" if set(names) in ({"llm"}, {"remote"}) else "workers"
    return run_worker(load_settings(**{setting: concurrency}), names, private)


@click.command()
@host
@click.option("--port", type=PORT, help="Of the web service (default: 8000, or the next free).")
@click.option("--flower-port", type=PORT, help="Of Flower (default: 5555, or the next free).")
@click.option(
    "--workers",
    type=click.IntRange(min=1),
    metavar="N",
    help="Worker processes (default: one for each core).",
)
def up(host: str, port: int | None, flower_port: int | None, workers: int | None) -> None:
    """Run Redis, workers, beat, Flower and the web service until Ctrl-C."""
    from schlagwerk.operation.up import run_up
    from schlagwerk.settings import load_settings

    run_up(load_settings(workers=workers), host, port, flower_port)


@click.command()
def beat() -> None:
    """Start the nightly jobs at their times."""
    from schlagwerk.operation.services import run_beat
    from schlagwerk.settings import load_settings

    run_beat(load_settings())


@click.command()
@host
@click.option("--port", type=PORT, default=5555, show_default=True)
def flower(host: str, port: int) -> None:
    """Show the workers, queues and tasks in Flower."""
    from schlagwerk.operation.services import run_flower
    from schlagwerk.settings import load_settings

    run_flower(load_settings(), host, port)


@click.command()
@host
@click.option("--port", type=PORT, default=8000, show_default=True)
def web(host: str, port: int) -> None:
    """Serve the review desk, the API and the Prometheus metrics."""
    from schlagwerk.operation.services import run_web
    from schlagwerk.settings import load_settings

    run_web(load_settings(), host, port)

import click


@click.command()
@click.option("--queues", metavar="NAME,...", help="The queues to serve (default: all).")
@click.option(
    "--concurrency",
    type=click.IntRange(min=1),
    metavar="N",
    help="Worker processes (default: one for each core; for the llm queue, llm_parallel).",
)
@click.option("--private", is_flag=True, hidden=True)
@click.argument("more_queues", nargs=-1, metavar="")
def worker(
    queues: str | None, concurrency: int | None, private: bool, more_queues: tuple[str, ...]
) -> int:
    """Run agents for the broker in SCHLAGWERK_BROKER_URL, or for a running `up`."""
    from schlagwerk.services import run_worker
    from schlagwerk.settings import load_settings

    names = " ".join([queues or "", *more_queues]).replace(",", " ").split()
    processes = {"llm_parallel" if set(names) == {"llm"} else "workers": concurrency}
    return run_worker(load_settings(**processes), names, private)


@click.command()
@click.option(
    "--port", type=click.IntRange(1, 65535), default=5555, show_default=True, help="Flower's port."
)
@click.option(
    "--workers",
    type=click.IntRange(min=1),
    metavar="N",
    help="Worker processes (default: one for each core).",
)
def up(port: int, workers: int | None) -> None:
    """Run Redis, workers and Flower until Ctrl-C. `enrich` then uses them."""
    from schlagwerk.services import run_up
    from schlagwerk.settings import load_settings

    run_up(load_settings(workers=workers), port)

"""The long-running processes: a worker, and `up` with everything on one machine."""

import gc
import os
import socket
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from indexing.errors import ServiceError, SettingsError
from schlagwerk.locks import announce_up, running_up
from schlagwerk.progress import count, say
from schlagwerk.settings import Settings
from workers.app import LLM_QUEUE, LOCAL_QUEUES, QUEUES, app
from workers.broker import Broker
from workers.cluster import Cluster, find_server

LOOPBACK = "127.0.0.1"
FLOWER_TASKS = 10_000


def run_worker(settings: Settings, queues: Sequence[str], private: bool) -> int:
    if unknown := [queue for queue in queues if queue not in QUEUES]:
        raise SettingsError(f"There is no queue '{unknown[0]}'. Choose from {', '.join(QUEUES)}.")
    if not (url := settings.broker_url or running_up(settings.home)):
        raise ServiceError("A worker needs a broker. Set SCHLAGWERK_BROKER_URL, or run `up`.")
    broker = Broker(url)
    broker.check()

    queues = queues or QUEUES
    if not (local := [queue for queue in queues if queue != LLM_QUEUE]):
        return _serve(settings, broker, queues, settings.llm_parallel, private)
    with ExitStack() as stack:
        if LLM_QUEUE in queues:
            sibling = stack.enter_context(Cluster(None, broker))
            start_workers(sibling, settings, [LLM_QUEUE], private, quiet=False)
        return _serve(settings, broker, local, max(settings.workers, 1), private)


def start_workers(
    cluster: Cluster, settings: Settings, queues: Sequence[str], private: bool, quiet: bool = True
) -> None:
    """The llm queue gets processes of its own, so that waiting for a model holds up no other."""
    for name, own, processes in (
        ("worker", [queue for queue in queues if queue != LLM_QUEUE], max(settings.workers, 1)),
        ("llm worker", [queue for queue in queues if queue == LLM_QUEUE], settings.llm_parallel),
    ):
        if own:
            arguments = ["schlagwerk", "worker", "--queues", *own, f"--concurrency={processes}"]
            arguments += ["--private"] if private else []
            cluster.start_module(name, arguments, settings.environment, quiet)


def _serve(
    settings: Settings, broker: Broker, queues: Sequence[str], processes: int, private: bool
) -> int:
    import lightgbm  # noqa: F401  (once, before the children are forked)

    import orchestrator.canvas  # noqa: F401  (registers the tasks)
    from workers.resources import Site, settle

    settle(Site(broker, settings.models, settings.ledger, settings.llm_access))
    # The collector then leaves the libraries' objects alone, and the children keep sharing them.
    gc.freeze()
    gc.set_threshold(50_000)  # a batch makes many small objects, and hardly a cycle
    name = "agents" if tuple(queues) == LOCAL_QUEUES else "+".join(queues)
    worker = app.Worker(
        hostname=f"{name}-{os.getpid()}@{socket.gethostname()}",
        queues=queues,
        concurrency=processes,
        pool_cls="prefork",
        loglevel="WARNING" if private else "INFO",
        task_events=not private,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=private,
    )
    worker.start()
    return int(worker.exitcode or 0)


def run_up(settings: Settings, port: int) -> None:
    server = None if settings.broker_url else find_server()
    if not settings.broker_url and not server:
        raise ServiceError(
            "`up` needs Redis. Install it (`apt install redis-server`, `brew install redis`), "
            "or name one in SCHLAGWERK_BROKER_URL."
        )
    named = Broker(settings.broker_url) if settings.broker_url else None
    with Cluster(server, named) as cluster, announce_up(settings.home, cluster.broker.url):
        _require_free(port)
        workers = max(settings.workers, 1)
        start_workers(cluster, settings, QUEUES, private=False)
        flower = [
            "flower",
            f"--address={LOOPBACK}",
            f"--port={port}",
            f"--max_tasks={FLOWER_TASKS}",
        ]
        cluster.start_module("Flower", ["workers.flower", *flower], {})
        while _is_free(port):
            cluster.check()
            time.sleep(0.1)
        say(f"Redis at {cluster.broker} and {count(workers, 'worker')} are running.")
        say(f"Flower: http://{LOOPBACK}:{port}\nPress Ctrl-C to stop.")
        with suppress(KeyboardInterrupt):
            while True:
                cluster.check()
                time.sleep(0.5)


def _is_free(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) != 0


def _require_free(port: int) -> None:
    try:
        socket.create_server((LOOPBACK, port)).close()
    except OSError as error:
        raise ServiceError(f"Port {port} cannot be used. Choose another with --port.") from error

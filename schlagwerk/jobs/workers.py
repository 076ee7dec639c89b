"""Finds the broker of an installation, and starts workers for it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from indexing.core.errors import ServiceError
from indexing.core.files import locking
from schlagwerk.settings import Settings
from workers.app import LLM_QUEUE, LOCAL_QUEUES, PLUGIN_QUEUES, REMOTE_QUEUE, app, connect
from workers.broker import Broker
from workers.cluster import Cluster
from workers.resources import WorkerSettings

_UP = "up.lock"


@contextmanager
def announce_up(home: Path, broker_url: str) -> Iterator[None]:
    """While `up` runs, let other commands find its broker."""
    if _running_up(home):
        raise ServiceError(f"`schlagwerk up` already runs for {home}. Use it, or stop it first.")
    with locking(path := home / _UP, wait=True):
        path.chmod(0o600)  # the address may hold a password
        path.write_text(broker_url)
        yield


def _running_up(home: Path) -> str | None:
    with suppress(OSError):
        if (path := home / _UP).exists():
            # Those who look take turns, or one would take another's lock for that of `up`.
            with locking(home / "up.check.lock", wait=True), locking(path) as was_free:
                return None if was_free else path.read_text() or None
    return None


def shared_broker(settings: Settings) -> Broker | None:
    """The broker that is named, or that of a running `up` which this user may use."""
    url = settings.broker_url or _running_up(settings.home)
    return Broker(url) if url else None


def use_broker(broker: Broker, settings: Settings) -> None:
    """Point this process's Celery app and tasks at the broker, the models and the ledger."""
    connect(broker)
    app.worker_settings = WorkerSettings(
        broker, settings.models, settings.ledger_url, settings.llm_access, settings.source_access
    )


def worker_pools(settings: Settings, queues: Sequence[str]) -> list[tuple[str, list[str], int]]:
    """Each worker's name, queues and processes. Queues that may wait get workers of their own."""
    pools = (
        ("worker", LOCAL_QUEUES, settings.processes),
        ("llm worker", (LLM_QUEUE,), settings.llm_parallel),
        ("remote worker", (REMOTE_QUEUE,), settings.remote_parallel),
        ("plugin worker", PLUGIN_QUEUES, settings.processes),
    )
    return [
        (name, its_queues, processes)
        for name, served, processes in pools
        if (its_queues := [queue for queue in queues if queue in served])
    ]


def start_workers(
    cluster: Cluster, settings: Settings, queues: Sequence[str], private: bool
) -> None:
    for name, its_queues, processes in worker_pools(settings, queues):
        arguments = ["worker", "--queues", *its_queues, f"--concurrency={processes}"]
        arguments += ["--private"] if private else []
        cluster.start_command(name, arguments, settings.environment, quiet=private)

"""The long-running processes: a worker, beat, Flower and the web service."""

import gc
import ipaddress
import os
import socket
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress

from celery.signals import setup_logging

from indexing.errors import ServiceError, SettingsError
from schlagwerk.operation.accounts import Accounts
from schlagwerk.operation.locks import shared_broker
from schlagwerk.settings import Settings, load_settings
from schlagwerk.terminal.logs import is_json, log, log_as_service
from workers.app import LLM_QUEUE, LOCAL_QUEUES, PLUGIN_QUEUES, QUEUES, REMOTE_QUEUE, app
from workers.broker import Broker
from workers.cluster import SUPERVISED, Cluster
from workers.pulse import install_pulse
from workers.resources import Site, settle

USER = "schlagwerk"
FLOWER_PORT_VARIABLE = "_SCHLAGWERK_FLOWER_PORT"
"""By which `up` tells the web service where to link to."""


@setup_logging.connect  # type: ignore[untyped-decorator]
def _keep_our_logging(**_: object) -> None:
    """Celery leaves the loggers alone if this signal has a receiver."""


def settle_at(broker: Broker, settings: Settings) -> None:
    settle(
        Site(
            broker,
            settings.models,
            settings.ledger_url,
            settings.llm_access,
            settings.source_access,
        )
    )


def _join(settings: Settings, service: str) -> Broker:
    if not (broker := shared_broker(settings)):
        raise ServiceError(f"`{service}` needs a broker. Set SCHLAGWERK_BROKER_URL, or run `up`.")
    while SUPERVISED in os.environ and not broker.answers():  # its owner has seen it answer
        time.sleep(1)
    broker.check()
    settle_at(broker, settings)
    log_as_service(service)
    return broker


def _name(role: str) -> str:
    return f"{role}-{os.getpid()}@{socket.gethostname()}"


def _pools(settings: Settings, queues: Sequence[str]) -> list[tuple[str, list[str], int]]:
    """Queues that may wait on the outside get processes of their own, and so hold up no other."""
    pools = (
        ("worker", LOCAL_QUEUES, max(settings.workers, 1)),
        ("llm worker", (LLM_QUEUE,), settings.llm_parallel),
        ("remote worker", (REMOTE_QUEUE,), settings.remote_parallel),
        ("plugin worker", PLUGIN_QUEUES, max(settings.workers, 1)),
    )
    return [
        (name, own, processes)
        for name, served, processes in pools
        if (own := [queue for queue in queues if queue in served])
    ]


def start_workers(
    cluster: Cluster, settings: Settings, queues: Sequence[str], private: bool
) -> None:
    for name, own, processes in _pools(settings, queues):
        arguments = ["schlagwerk", "worker", "--queues", *own, f"--concurrency={processes}"]
        arguments += ["--private"] if private else []
        cluster.start_module(name, arguments, settings.environment, quiet=private)


def run_worker(settings: Settings, queues: Sequence[str], private: bool) -> int:
    if unknown := [queue for queue in queues if queue not in QUEUES]:
        raise SettingsError(f"There is no queue '{unknown[0]}'. Choose from {', '.join(QUEUES)}.")
    broker = _join(settings, "worker")
    for fault in broker.faults():
        log.warning(fault)
    (_, own, processes), *others = _pools(settings, queues or QUEUES)
    with ExitStack() as stack:
        tend = None
        if others:
            sibling = stack.enter_context(Cluster(None, broker))
            start_workers(
                sibling, settings, [queue for _, more, _ in others for queue in more], private
            )
            tend = sibling.revive
        name = _name("agents" if tuple(own) == LOCAL_QUEUES else "+".join(own))
        install_pulse(name, own, processes, sweeps="meta" in own and not private, tend=tend)
        return _serve(name, own, processes, private)


def _serve(name: str, queues: Sequence[str], processes: int, private: bool) -> int:
    import orchestrator.upkeep  # noqa: F401  (registers all tasks)

    # The collector then leaves the libraries' objects alone, and the children keep sharing them.
    gc.freeze()
    worker = app.Worker(
        hostname=name,
        queues=queues,
        concurrency=processes,
        pool_cls="prefork",
        quiet=True,
        redirect_stdouts=False,
        task_events=not private,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=private,
    )
    if is_json():  # Celery prints its farewell past the logging
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    worker.start()
    return int(worker.exitcode or 0)


def run_beat(settings: Settings) -> None:
    from orchestrator.nightly import beat

    plans = settings.plans()
    _join(settings, "beat")
    for plan in plans:
        log.info("%s runs at %s %s.", plan.name, f"{plan.schedule.at:%H:%M}", plan.timezone)

    def timetable() -> beat.Timetable:
        now = load_settings()
        return beat.Timetable(now.plans(), now.learn_at, now.config)

    beat.run_beat(_name("beat"), timetable, settings.timezone)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def login_for(settings: Settings, host: str) -> str | None:
    password = settings.password.get_secret_value() if settings.password else ""
    if not password and not is_loopback(host):
        raise SettingsError(f"To listen on {host}, set SCHLAGWERK_PASSWORD.")
    if "," in password:
        raise SettingsError("Flower cannot take a password with a comma. Choose another.")
    return f"{USER}:{password}" if password else None


def require_accounts(settings: Settings, host: str) -> None:
    if not is_loopback(host) and not Accounts(settings.home).names():
        raise SettingsError(
            f"To listen on {host}, each user needs a login: `schlagwerk account add NAME`."
        )


def is_free(host: str, port: int) -> bool:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        socket.create_server((host, port), family=family).close()
    except OSError:
        return False
    return True


def require_free(host: str, port: int, flag: str = "--port") -> None:
    if not is_free(host, port):
        raise ServiceError(f"Port {port} of {host} cannot be used. Choose another with {flag}.")


def run_flower(settings: Settings, host: str, port: int) -> None:
    from workers import flower

    login = login_for(settings, host)
    require_free(host, port)
    _join(settings, "flower")
    flower.run_flower(host, port, login)


def run_web(settings: Settings, host: str, port: int) -> None:
    import uvicorn

    from schlagwerk.web.app import create_app

    require_accounts(settings, host)
    web = create_app(host)
    require_free(host, port)
    log_as_service("web")
    uvicorn.run(web, host=host, port=port, log_config=None, log_level="warning")

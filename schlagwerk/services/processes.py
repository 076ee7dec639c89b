"""The long-running processes: a worker, beat, Flower, and `up`, which starts them all."""

import gc
import ipaddress
import os
import socket
import time
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from importlib import import_module

from celery.signals import setup_logging

from indexing.core.errors import SchlagwerkError, ServiceError, SettingsError
from orchestrator.ledger import Ledger
from schlagwerk.jobs.workers import (
    announce_up,
    shared_broker,
    start_workers,
    use_broker,
    worker_pools,
)
from schlagwerk.services.accounts import OPERATOR, Accounts
from schlagwerk.services.flower import configure_flower
from schlagwerk.settings import Settings, load_settings
from schlagwerk.terminal import count, is_json, log, log_as_service, say
from workers.app import LOCAL_QUEUES, QUEUES, app
from workers.broker import BROKER_ERRORS, Broker
from workers.cluster import SUPERVISED, Cluster, find_server
from workers.heartbeat import install_heartbeat, live_workers

TASKS = "orchestrator.periodic"
"""The module whose import registers all tasks."""
FLOWER_PORT_VARIABLE = "_SCHLAGWERK_FLOWER_PORT"
"""By which `up` tells the web service where to link to."""

WEB_PORT, FLOWER_PORT = 8000, 5555
SPARE_PORTS = 50


def _keep_our_logging(**_: object) -> None:
    """Celery leaves the loggers alone if this signal has a receiver."""


def _join(settings: Settings, service: str) -> Broker:
    if not (broker := shared_broker(settings)):
        raise ServiceError(f"`{service}` needs a broker. Set SCHLAGWERK_BROKER_URL, or run `up`.")
    while SUPERVISED in os.environ and not broker.answers():  # its owner has seen it answer
        time.sleep(1)
    broker.check()
    use_broker(broker, settings)
    log_as_service(service)
    setup_logging.connect(_keep_our_logging)
    return broker


def _name(role: str) -> str:
    return f"{role}-{os.getpid()}@{socket.gethostname()}"


def run_worker(settings: Settings, queues: Sequence[str], private: bool) -> int:
    if unknown := [queue for queue in queues if queue not in QUEUES]:
        raise SettingsError(f"There is no queue '{unknown[0]}'. Choose from {', '.join(QUEUES)}.")
    broker = _join(settings, "worker")
    for fault in broker.faults():
        log.warning(fault)
    (_, served, processes), *others = worker_pools(settings, queues or QUEUES)
    with ExitStack() as stack:
        on_beat = None
        if others:
            sibling = stack.enter_context(Cluster(None, broker))
            start_workers(
                sibling, settings, [queue for _, more, _ in others for queue in more], private
            )
            on_beat = sibling.revive
        name = _name("agents" if tuple(served) == LOCAL_QUEUES else "+".join(served))
        install_heartbeat(sweeps=not private, on_beat=on_beat)
        return _serve(name, served, processes, private)


def _serve(name: str, queues: Sequence[str], processes: int, private: bool) -> int:
    import_module(TASKS)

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


def prepare_celery_command(command: str | None, broker_url: str | None) -> None:
    """Set the app up from the settings, for `celery -A workers.app COMMAND`."""
    try:
        settings = load_settings(broker_url=broker_url)
        if not (broker := shared_broker(settings)):
            raise ServiceError("Name the broker in SCHLAGWERK_BROKER_URL, or run `schlagwerk up`.")
        use_broker(broker, settings)
        if command == "flower":
            configure_flower(settings, login_for(settings, "localhost"))
    except SchlagwerkError as error:
        raise SystemExit(f"Error: {error}") from None
    if command == "worker":
        import_module(TASKS)
        app.conf.worker_send_task_events = True
        install_heartbeat()


def run_beat(settings: Settings) -> None:
    from orchestrator.periodic import BeatSchedule, start_beat

    plans = settings.plans()
    _join(settings, "beat")
    for plan in plans:
        log.info("%s runs at %s %s.", plan.name, f"{plan.schedule.at:%H:%M}", plan.timezone)

    def schedule() -> BeatSchedule:
        now = load_settings()
        return BeatSchedule(now.plans(), now.learn_at, now.config)

    start_beat(_name("beat"), schedule, settings.timezone)


def is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"


def login_for(settings: Settings, host: str) -> str | None:
    """Flower's login as USER:PASSWORD. Any address but loopback needs one."""
    password = settings.password.get_secret_value() if settings.password else ""
    if not password and not is_loopback(host):
        raise SettingsError(f"To listen on {host}, set SCHLAGWERK_PASSWORD.")
    if "," in password:
        raise SettingsError("Flower cannot take a password with a comma. Choose another.")
    return f"{OPERATOR}:{password}" if password else None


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
    login = login_for(settings, host)
    require_free(host, port)
    _join(settings, "flower")
    configure_flower(settings, login)
    # Without --conf it would run any flowerconfig.py that lies here.
    options = [f"--address={host}", f"--port={port}", f"--conf={os.devnull}", "--logging=warning"]
    app.start(["-A", "workers.app:app", "flower", *options])


def run_up(settings: Settings, host: str, web_port: int | None, flower_port: int | None) -> None:
    """Start Redis and all services, and restart those that end, until Ctrl-C."""
    server = None if settings.broker_url else find_server()
    if not settings.broker_url and not server:
        raise ServiceError(
            "`up` needs Redis. Install it (`apt install redis-server`, `brew install redis`), "
            "or name one in SCHLAGWERK_BROKER_URL."
        )
    login_for(settings, host)
    require_accounts(settings, host)
    settings.plans()
    Ledger(settings.ledger_url)  # what is wrong with these is said once, and not by each process
    named = Broker(settings.broker_url) if settings.broker_url else None
    with Cluster(server, named) as cluster, announce_up(settings.home, cluster.broker.url):
        web_port = _port(host, web_port, WEB_PORT, flower_port, "--port")
        flower_port = _port(host, flower_port, FLOWER_PORT, web_port, "--flower-port")
        ports = {"flower": flower_port, "web": web_port}
        start_workers(cluster, settings, QUEUES, private=False)
        cluster.start_command("beat", ["beat"], settings.environment)
        variables = settings.environment | {FLOWER_PORT_VARIABLE: str(flower_port)}
        for name, port in ports.items():
            cluster.start_command(name, [name, f"--host={host}", f"--port={port}"], variables)
        while not (_is_served(cluster.broker) and all(_listens(host, p) for p in ports.values())):
            cluster.revive()
            time.sleep(0.1)
        workers = count(settings.processes, "worker")
        url = f"http://[{host}]" if ":" in host else f"http://{host}"
        say(f"Redis at {cluster.broker}, {workers} and beat are running. Ctrl-C stops them.")
        say(f"Review desk: {url}:{web_port}  Metrics: {url}:{web_port}/metrics")
        say(f"Flower: {url}:{flower_port}")
        with suppress(KeyboardInterrupt):
            while True:
                cluster.revive()
                time.sleep(0.5)


def _port(host: str, named: int | None, usual: int, other: int | None, flag: str) -> int:
    """The port that was named, or else the first free one from the usual on."""
    if named and named == other:
        raise ServiceError("--port and --flower-port are the same. Choose two.")
    spare = (p for p in range(usual, usual + SPARE_PORTS) if p != other and is_free(host, p))
    require_free(host, port := named or next(spare, usual), flag)
    return port


def _is_served(broker: Broker) -> bool:
    with suppress(*BROKER_ERRORS):
        return {queue for m in live_workers(broker.client) for queue in m.queues} >= set(QUEUES)
    return False


def _listens(host: str, port: int) -> bool:
    with suppress(OSError), socket.create_connection((host, port), timeout=1):
        return True
    return False

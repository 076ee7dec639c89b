"""Everything on one machine: Redis, workers, beat, Flower and the web service."""

import socket
import time
from contextlib import suppress

from indexing.errors import ServiceError
from orchestrator.ledger import Ledger
from schlagwerk.operation.locks import announce_up
from schlagwerk.operation.services import (
    FLOWER_PORT_VARIABLE,
    is_free,
    login_for,
    require_accounts,
    require_free,
    start_workers,
)
from schlagwerk.settings import Settings
from schlagwerk.terminal.progress import count, say
from workers.app import QUEUES
from workers.broker import BROKER_ERRORS, Broker
from workers.cluster import Cluster, find_server
from workers.roster import members

WEB_PORT, FLOWER_PORT = 8000, 5555
SPARE_PORTS = 50


def run_up(settings: Settings, host: str, web_port: int | None, flower_port: int | None) -> None:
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
        cluster.start_module("beat", ["schlagwerk", "beat"], settings.environment, quiet=False)
        for name, port in ports.items():
            command = ["schlagwerk", name, f"--host={host}", f"--port={port}"]
            cluster.start_module(
                name,
                command,
                settings.environment | {FLOWER_PORT_VARIABLE: str(flower_port)},
                quiet=False,
            )
        while not (_is_served(cluster.broker) and all(_listens(host, p) for p in ports.values())):
            cluster.revive()
            time.sleep(0.1)
        workers = count(max(settings.workers, 1), "worker")
        address = f"[{host}]" if ":" in host else host
        say(f"Redis at {cluster.broker}, {workers} and beat are running. Ctrl-C stops them.")
        say(
            f"Review desk: http://{address}:{web_port}  Metrics: http://{address}:{web_port}/metrics"
        )
        say(f"Flower: http://{address}:{flower_port}")
        with suppress(KeyboardInterrupt):
            while True:
                cluster.revive()
                time.sleep(0.5)


def _port(host: str, named: int | None, usual: int, other: int | None, flag: str) -> int:
    if named and named == other:
        raise ServiceError("--port and --flower-port are the same. Choose two.")
    spare = (p for p in range(usual, usual + SPARE_PORTS) if p != other and is_free(host, p))
    require_free(host, port := named or next(spare, usual), flag)
    return port


def _is_served(broker: Broker) -> bool:
    with suppress(*BROKER_ERRORS):
        return {queue for m in members(broker.client) for queue in m.queues} >= set(QUEUES)
    return False


def _listens(host: str, port: int) -> bool:
    with suppress(OSError), socket.create_connection((host, port), timeout=1):
        return True
    return False

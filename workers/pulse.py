"""A worker's sign of life. Its main process gives it, which no task can hold up."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

from celery import bootsteps
from celery.worker.state import reserved_requests

from indexing.model.store import ModelStore
from workers.app import app
from workers.board import renew
from workers.broker import BROKER_ERRORS
from workers.resources import site
from workers.roster import INTERVAL, Member, announce, leave

SWEEP = "meta.sweep"


def install_pulse(
    name: str, queues: Sequence[str], processes: int, sweeps: bool, tend: Callable[[], None] | None
) -> None:
    client = site().broker.client

    def beat() -> None:
        if tend:
            tend()
        with suppress(*BROKER_ERRORS):
            held = (request.request_dict.get("board") for request in tuple(reserved_requests))
            renew(client, filter(None, held))
            models = ModelStore(site().models).versions()
            announce(client, Member(name=name, queues=queues, processes=processes, models=models))
            # Not left to beat: a backlog must go on wherever workers run.
            if sweeps and client.set("schlagwerk:sweep", name, nx=True, ex=INTERVAL - 1):
                app.send_task(SWEEP, ignore_result=True, retry=False)

    class Pulse(bootsteps.StartStopStep):  # type: ignore[misc]
        requires = ("celery.worker.consumer.tasks:Tasks",)
        _entry: Any = None

        def start(self, consumer: Any) -> None:  # again after each lost connection
            beat()
            self._entry = consumer.timer.call_repeatedly(INTERVAL, beat)

        def stop(self, consumer: Any) -> None:
            if self._entry:
                self._entry.cancel()

        def shutdown(self, consumer: Any) -> None:
            self.stop(consumer)
            with suppress(*BROKER_ERRORS):
                leave(client, name)

    app.steps["consumer"].add(Pulse)

"""Celery beat asks each minute whether a night is due, and the ledger answers.

So beat keeps no state: a missed night is made up, and a second beat starts nothing twice.
"""

from collections.abc import Sequence
from contextlib import suppress

from celery.beat import Scheduler, Service
from celery.schedules import crontab

from orchestrator.nightly.plan import Plan
from workers.app import app
from workers.broker import BROKER_ERRORS
from workers.resources import site
from workers.roster import INTERVAL, Member, announce

CHECK = "meta.check_night"
_OPTIONS = {"ignore_result": True, "expires": 300, "retry": False}


def run_beat(name: str, plans: Sequence[Plan], timezone: str) -> None:
    class Announcing(Scheduler):  # type: ignore[misc]
        def tick(self) -> float:
            with suppress(*BROKER_ERRORS):
                announce(site().broker.client, Member(name=name))
            return float(super().tick())

    app.conf.timezone = timezone
    for plan in plans:
        arguments, options = (plan.model_dump_json(),), _OPTIONS | {"argsrepr": f"({plan.name})"}
        entry = {"task": CHECK, "schedule": crontab(), "args": arguments, "options": options}
        app.conf.beat_schedule[plan.name] = entry
        with suppress(*BROKER_ERRORS):
            app.send_task(CHECK, arguments, **options)
    Service(app, max_interval=INTERVAL, scheduler_cls=Announcing).start()

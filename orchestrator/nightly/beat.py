"""Celery beat asks each minute whether a night is due, and the ledger answers.

So beat keeps no state: a missed night is made up, and a second beat starts nothing twice.
"""

import datetime as dt
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from celery.beat import Scheduler, Service
from celery.schedules import crontab

from indexing.errors import SettingsError
from indexing.settings import AgenticConfig
from orchestrator.nightly.plan import Plan
from workers.app import app
from workers.broker import BROKER_ERRORS
from workers.resources import site
from workers.roster import INTERVAL, Member, announce

CHECK, LEARN = "meta.check_night", "meta.learn"
_OPTIONS = {"ignore_result": True, "expires": 300, "retry": False}


class Timetable(NamedTuple):
    plans: Sequence[Plan]
    learn_at: dt.time | None
    config: AgenticConfig

    def entries(self) -> dict[str, dict[str, Any]]:
        entries = {
            plan.name: _entry(CHECK, crontab(), plan.model_dump_json(), plan.name)
            for plan in self.plans
        }
        if at := self.learn_at:
            entries[LEARN] = _entry(
                LEARN, crontab(at.minute, at.hour), self.config.model_dump_json(), "reviews"
            )
            entries[LEARN]["options"]["expires"] = 12 * 3600  # it waits behind the night's work
        return entries


def _entry(task: str, schedule: crontab, argument: str, shown: str) -> dict[str, Any]:
    options = _OPTIONS | {"argsrepr": f"({shown})"}
    return {"task": task, "schedule": schedule, "args": (argument,), "options": options}


def run_beat(name: str, read: Callable[[], Timetable], timezone: str) -> None:
    """It reads the timetable again and again, so that changed settings reach the next night."""

    class Following(Scheduler):  # type: ignore[misc]
        timetable = None

        def tick(self) -> float:
            with suppress(*BROKER_ERRORS, SettingsError):
                announce(site().broker.client, Member(name=name))
                if (timetable := read()) != self.timetable:
                    self.merge_inplace(entries := timetable.entries())
                    self.timetable = timetable
                    for entry in (own for own in entries.values() if own["task"] == CHECK):
                        app.send_task(CHECK, entry["args"], **entry["options"])
            return float(super().tick())

    app.conf.timezone = timezone
    Service(app, max_interval=INTERVAL, scheduler_cls=Following).start()

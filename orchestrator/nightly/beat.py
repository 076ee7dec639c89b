"""Celery beat asks each minute whether a night is due, and the ledger answers.

So beat keeps no state: a missed night is made up, and a second beat starts nothing twice.
"""

import datetime as dt
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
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


class Following(Scheduler):  # type: ignore[misc]
    """It reads the timetable again and again, so that changed settings reach the next night."""

    def __init__(self, name: str, read: Callable[[], Timetable], **options: Any) -> None:
        self._name, self._read = name, read
        self._timetable: Timetable | None = None
        super().__init__(**options)

    def tick(self) -> float:
        with suppress(*BROKER_ERRORS, SettingsError):
            announce(site().broker.client, Member(name=self._name))
            if (timetable := self._read()) != self._timetable:
                self.merge_inplace(entries := timetable.entries())
                self._heap = None  # or Celery would keep an entry's old time
                self._timetable = timetable
                for entry in (own for own in entries.values() if own["task"] == CHECK):
                    app.send_task(CHECK, entry["args"], **entry["options"])
        return float(super().tick())


def run_beat(name: str, read: Callable[[], Timetable], timezone: str) -> None:
    app.conf.timezone = timezone
    Service(app, max_interval=INTERVAL, scheduler_cls=partial(Following, name, read)).start()

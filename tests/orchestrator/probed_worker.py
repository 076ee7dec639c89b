"""A real worker that logs its tasks, and breaks or waits where the test's variables say."""

import json
import os
import time
from pathlib import Path

from celery.signals import task_prerun

from indexing.agents.keyword import KeywordAgent
from indexing.agents.search import SearchAgent
from schlagwerk.cli import main

FOLDER = Path(os.environ["PROBE"])
execute, run_search = KeywordAgent.execute, SearchAgent.run_search


@task_prerun.connect
def log(task, args, **_):
    entry = {"task": task.name, "queue": task.request.delivery_info["routing_key"]}
    with (FOLDER / "tasks.jsonl").open("a") as file:
        file.write(json.dumps(entry | {"ticket": args[-1]}) + "\n")


def fragile(agent, cases, strategies):
    words = {word for case in cases for word in case.plan.text.words}
    if "Absturz" in words:
        os._exit(1)
    if "Fehler" in words:
        raise ZeroDivisionError("planted")
    return execute(agent, cases, strategies)


def meeting(agent, name, cases):
    """No search goes on before another has begun, which only parallel ones can pass."""
    (FOLDER / f"began-{name}").touch()
    deadline = time.monotonic() + 60
    while len(list(FOLDER.glob("began-*"))) < 2:
        assert time.monotonic() < deadline, "the searches ran one after the other"
        time.sleep(0.05)
    run_search(agent, name, cases)


KeywordAgent.execute = fragile
if os.environ.get("MEET"):
    SearchAgent.run_search = meeting
main()

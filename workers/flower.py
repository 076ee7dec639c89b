"""Flower for this app."""

import logging
import os

from flower.views import BaseHandler

from workers.app import QUEUES, app

MAX_TASKS = 10_000
FORGET_WORKERS = 300


def run_flower(host: str, port: int, login: str | None) -> None:
    # Flower would list only the queues of the workers that ran when it started.
    BaseHandler.get_active_queue_names = lambda _: list(QUEUES)
    # It warns of workers that have not started yet, and finds them later by itself.
    logging.getLogger("flower.inspector").setLevel(logging.ERROR)
    if login:
        os.environ["FLOWER_BASIC_AUTH"] = login  # an argument would show in `ps`
    options = {
        "address": host,
        "port": port,
        "conf": os.devnull,  # or it runs any flowerconfig.py that lies here
        "max_tasks": MAX_TASKS,
        "purge_offline_workers": FORGET_WORKERS,
        "read_only": True,  # the sweeper would undo a revoke; `schlagwerk cancel` is the way
        "tasks_columns": "name,state,args,received,runtime,worker",
        "logging": "warning",
    }
    app.start(["-A", "workers.app", "flower", *(f"--{n}={value}" for n, value in options.items())])

"""What waits in Celery's queues."""

import re

import redis
from kombu.transport.redis import PRIORITY_STEPS, Channel

from workers.app import QUEUES

INTERACTIVE, NIGHTLY, BACKLOG = PRIORITY_STEPS[:3]
"""A worker takes the tasks of a lower number first, from all its queues."""

_BOARD = re.compile(rb'"board": ?"([^"]+)"')


def _lists(queue: str) -> list[str]:
    return [f"{queue}{Channel.sep}{step}" if step else queue for step in PRIORITY_STEPS]


def depths(client: redis.Redis) -> dict[str, int]:
    with client.pipeline(transaction=False) as pipeline:
        for queue in QUEUES:
            for name in _lists(queue):
                pipeline.llen(name)
        lengths = iter(pipeline.execute())
    return {queue: sum(next(lengths) for _ in PRIORITY_STEPS) for queue in QUEUES}


def waiting_boards(client: redis.Redis) -> set[str]:
    with client.pipeline(transaction=False) as pipeline:
        for queue in QUEUES:
            for name in _lists(queue):
                pipeline.lrange(name, 0, -1)
        found = (_BOARD.search(message) for own in pipeline.execute() for message in own)
    return {match[1].decode() for match in found if match}

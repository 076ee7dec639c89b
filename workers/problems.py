"""Workers tell whoever watches a job of a fault that no record is to blame for."""

from typing import Any

import redis
from pydantic import BaseModel

LIFETIME = 45
"""A problem that lasts is reported anew within this time."""


class Problem(BaseModel):
    text: str
    passing: bool
    """Whether the job may go on without anyone's help."""


def _key(job: str) -> str:
    return f"schlagwerk:problem:{job}"


def report_problem(client: redis.Redis, job: str, problem: Problem) -> None:
    client.set(_key(job), problem.model_dump_json(), ex=LIFETIME)


def problem_of(client: redis.Redis, job: str) -> Problem | None:
    content: Any = client.get(_key(job))
    return Problem.model_validate_json(content) if content else None


def forget_problem(client: redis.Redis, job: str) -> None:
    client.unlink(_key(job))

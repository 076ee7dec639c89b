"""A batch's AgentResults in Redis, where the agents' tasks find each other's work."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import redis
from pydantic import BaseModel

from indexing.agents.case import Case, parse_result
from indexing.settings import AgenticConfig
from workers.app import TIME_LIMIT

LEASE = 600
"""Seconds without a step after which the board expires, and its batch counts as lost."""

# The first task to finish a step files its results. A second gets the first one's outcome.
_COMMIT = """
if redis.call('EXISTS', KEYS[1]) == 0 then return false end
if redis.call('HSETNX', KEYS[1], ARGV[2], ARGV[3]) == 1 then
    for i = 4, #ARGV, 2 do redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1]) end
end
redis.call('EXPIRE', KEYS[1], ARGV[1])
return redis.call('HGET', KEYS[1], ARGV[2])
"""


class Ticket(BaseModel):
    """All that a message holds: which records of which batch, and why."""

    job: str
    batch: int
    delivery: int
    round: int = 1
    iteration: int = 1
    records: list[int] = []
    """Places in the batch."""
    why: str = ""

    def __str__(self) -> str:
        why = f": {self.why}" if self.why else ""
        return (
            f"job {self.job}, batch {self.batch}, round {self.round}, "
            f"iteration {self.iteration}, {len(self.records)} records{why}"
        )


class Order(BaseModel):
    """What a worker must know of the job, since it may have no access to the ledger."""

    model: str
    config: AgenticConfig
    size: int
    window: int

    @property
    def lease(self) -> int:
        """On the llm queue a batch may wait for a long task of each of the others."""
        return LEASE + (self.window * TIME_LIMIT if self.config.llm != "off" else 0)


class Outcome(BaseModel):
    """The records that need more work after a step, and the searches that are due for them."""

    records: list[int] = []
    searches: list[str] = []
    why: str = ""


class Withdrawn(Exception):
    """The batch is finished, or has been sent anew."""


class Board:
    def __init__(self, client: redis.Redis, ticket: Ticket) -> None:
        self._client: Any = client
        self._ticket, self._lease = ticket, LEASE
        self._key = f"schlagwerk:{ticket.job}:{ticket.batch}:{ticket.delivery}"

    def open(self, order: Order) -> None:
        with self._client.pipeline() as pipeline:
            pipeline.hset(self._key, "order", order.model_dump_json())
            pipeline.expire(self._key, order.lease).execute()

    def is_open(self) -> bool:
        return bool(self._client.exists(self._key))

    def close(self) -> None:
        self._client.unlink(self._key)

    def order(self) -> Order:
        if (content := self._client.hget(self._key, "order")) is None:
            raise Withdrawn
        order = Order.model_validate_json(content)
        self._lease = order.lease
        return order

    def load(self, places: Sequence[int], names: Iterable[str]) -> list[Case]:
        wanted = [(place, name) for name in names for place in places]
        order, *contents = self._client.hmget(
            self._key, ["order", *(f"{name}/{place}" for place, name in wanted)]
        )
        if order is None:
            raise Withdrawn
        cases = {place: Case(place) for place in places}
        for (place, name), content in zip(wanted, contents, strict=True):
            if content is not None:
                cases[place].results[name] = parse_result(name, content)
        return list(cases.values())

    def step(
        self, task: str, names: Iterable[str], work: Callable[[list[Case]], Outcome]
    ) -> Outcome:
        """Do a task's work on the ticket's cases, once, however often it is delivered."""
        step = f"{task} {self._ticket.round}.{self._ticket.iteration}"
        if (done := self._client.hget(self._key, step)) is None:
            cases = self.load(self._ticket.records, names)
            loaded = [dict(case.results) for case in cases]
            outcome = work(cases)
            changes = [
                part
                for case, before in zip(cases, loaded, strict=True)
                for name, result in case.results.items()
                if result is not before.get(name)
                for part in (f"{name}/{case.position}", result.model_dump_json())
            ]
            arguments = (self._lease, step, outcome.model_dump_json(), *changes)
            if (done := self._client.eval(_COMMIT, 1, self._key, *arguments)) is None:
                raise Withdrawn
        return Outcome.model_validate_json(done)


def report_problem(client: redis.Redis, job: str, message: str) -> None:
    """Tell whoever waits for the job of a fault that no record is to blame for."""
    client.set(f"schlagwerk:{job}:problem", message, ex=LEASE)


def take_problem(client: redis.Redis, job: str) -> str | None:
    message: Any = client.getdel(f"schlagwerk:{job}:problem")
    return str(message, "utf-8") if message else None

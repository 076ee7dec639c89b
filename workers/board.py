"""A batch's AgentResults in Redis, where the agents' tasks find each other's work."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import redis
from pydantic import BaseModel

from indexing.agents.case import Case, parse_result
from indexing.settings import AgenticConfig

LEASE = 600
"""Seconds after which a board expires that nobody renews."""

_ENTER = """
local order = redis.call('HGET', KEYS[1], 'order')
if order then
    redis.call('HSET', KEYS[1], ARGV[2], 1)
    redis.call('EXPIRE', KEYS[1], ARGV[1])
end
return order
"""
_RUNNING = "running "
_MISSED = LEASE // 2

# The first task to finish a step files its results. A second gets the first one's outcome.
_COMMIT = """
if redis.call('EXISTS', KEYS[1]) == 0 then return false end
if redis.call('HSETNX', KEYS[1], ARGV[2], ARGV[3]) == 1 then
    for i = 4, #ARGV, 2 do
        if ARGV[i + 1] == '' then redis.call('HDEL', KEYS[1], ARGV[i])
        else redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1]) end
    end
end
redis.call('EXPIRE', KEYS[1], ARGV[1])
return redis.call('HGET', KEYS[1], ARGV[2])
"""


class Ticket(BaseModel):
    """All that a message holds: which records of which batch, and why."""

    job: int
    key: str
    batch: int
    delivery: int
    priority: int = 0
    round: int = 1
    iteration: int = 1
    records: list[int] = []
    """Places in the batch."""
    why: str = ""
    source: str = ""

    @property
    def board(self) -> str:
        return f"schlagwerk:board:{self.key}:{self.batch}:{self.delivery}"

    def __str__(self) -> str:
        why = f": {self.why}" if self.why else ""
        why += f"; ask {self.source}" if self.source else ""
        return (
            f"job {self.job}, batch {self.batch}, round {self.round}, "
            f"iteration {self.iteration}, {len(self.records)} records{why}"
        )


class Order(BaseModel):
    """What a worker must know of the job, since it may have no access to the ledger."""

    model: str
    config: AgenticConfig
    size: int


class Outcome(BaseModel):
    """The records that need more work after a step, and the searches that are due for them."""

    records: list[int] = []
    searches: list[str] = []
    sources: list[str] = []
    why: str = ""


class Withdrawn(Exception):
    """The batch is finished, or has been sent anew."""


class Board:
    def __init__(self, client: redis.Redis, ticket: Ticket) -> None:
        self._client: Any = client
        self._ticket, self._key = ticket, ticket.board

    def open(self, order: Order) -> None:
        with self._client.pipeline() as pipeline:
            pipeline.unlink(self._key)  # a restored ledger counts its deliveries again
            pipeline.hset(self._key, "order", order.model_dump_json())
            pipeline.expire(self._key, LEASE).execute()

    def close(self) -> None:
        self._client.unlink(self._key)

    @contextmanager
    def enter(self, task: str) -> Iterator[Order]:
        """While a task is inside, the board bears its mark. A process that dies leaves it there."""
        if (order := self._client.eval(_ENTER, 1, self._key, LEASE, _RUNNING + task)) is None:
            raise Withdrawn
        try:
            yield Order.model_validate_json(order)
        finally:
            self._client.hdel(self._key, _RUNNING + task)

    def running(self) -> list[str]:
        names = map(bytes.decode, self._client.hkeys(self._key))
        return sorted(name.removeprefix(_RUNNING) for name in names if name.startswith(_RUNNING))

    def missed_for(self) -> float:
        """Seconds since the first such call that no renewal has followed.

        The time to live is the clock: it is the server's, and works when its memory is full.
        """
        left = int(self._client.ttl(self._key))
        if left > _MISSED:
            self._client.expire(self._key, _MISSED)
        return max(_MISSED - left, 0) if left >= 0 else math.inf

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
        step = f"{task}{self._ticket.source} {self._ticket.round}.{self._ticket.iteration}"
        if (done := self._client.hget(self._key, step)) is None:
            cases = self.load(self._ticket.records, names)
            loaded = [dict(case.results) for case in cases]
            outcome = work(cases)
            changes = [
                part
                for case, before in zip(cases, loaded, strict=True)
                for name in before.keys() | case.results.keys()
                if (result := case.results.get(name)) is not before.get(name)
                for part in (f"{name}/{case.position}", result.model_dump_json() if result else "")
            ]
            arguments = (LEASE, step, outcome.model_dump_json(), *changes)
            if (done := self._client.eval(_COMMIT, 1, self._key, *arguments)) is None:
                raise Withdrawn
        return Outcome.model_validate_json(done)


def renew(client: redis.Redis, boards: Iterable[str]) -> None:
    with client.pipeline(transaction=False) as pipeline:
        for board in boards:
            pipeline.expire(board, LEASE)
        pipeline.execute()

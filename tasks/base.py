"""What the agents' tasks share: the ticket, the batch's board, and the way that they fail."""

import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Any

from celery import Signature, Task, signature
from celery.exceptions import Ignore, Reject
from kombu.exceptions import OperationalError
from redis import RedisError

from indexing.agents.case import Case
from indexing.agents.meta import MetaAgent
from indexing.errors import SchlagwerkError
from workers.app import app
from workers.board import Board, Outcome, Ticket, Withdrawn, report_problem
from workers.resources import meta_agent, site

MAX_LOST_WORKERS = 1
REDIS_PAUSE = 2


class Assignment:
    """A ticket, with the board and the agents that it refers to."""

    def __init__(self, task: Task, ticket: Ticket) -> None:
        self.task, self.ticket = task, ticket
        self.board = Board(site().broker.client, ticket)
        self.order = self.board.order()

    @cached_property
    def meta(self) -> MetaAgent:
        return meta_agent(self.order.model, self.order.config)

    def names(self, reads: Sequence[str]) -> Iterator[str]:
        for name in reads:
            if name == "search.":
                yield from (name + search for search in self.meta.model.searches)
            else:
                yield name

    def step(self, reads: Sequence[str], work: Callable[[list[Case]], Outcome]) -> Outcome:
        return self.board.step(self.task.name, self.names(reads), work)

    def retry_ticket(self, outcome: Outcome) -> Ticket:
        changes = {"iteration": self.ticket.iteration + 1, "records": outcome.records}
        return self.ticket.model_copy(update=changes | {"why": outcome.why})


def agent_task(name: str) -> Callable[[Callable[[Assignment], None]], Task]:
    def register(function: Callable[[Assignment], None]) -> Task:
        def run(task: Task, ticket: dict[str, Any]) -> None:
            try:
                function(Assignment(task, Ticket.model_validate(ticket)))
            except Withdrawn:
                raise Ignore from None
            except (RedisError, OperationalError):
                # No record is to blame. If Redis has lost the batch, the sweeper sends it anew.
                time.sleep(REDIS_PAUSE)
                raise Reject(requeue=True) from None
            except SchlagwerkError as error:
                problem = f"The worker {task.request.hostname} cannot go on. {error}"
                report_problem(site().broker.client, ticket["job"], problem)
                raise Ignore from None

        # Celery would wait three minutes before it retries a task whose process died.
        return app.task(
            run, name=name, bind=True, max_retries=MAX_LOST_WORKERS, default_retry_delay=0
        )

    return register


def call(name: str, ticket: Ticket) -> Signature:
    """A task's signature. If it breaks, the MetaAgent hears of it."""
    arguments = (ticket.model_dump(),)
    task = signature(name, arguments, immutable=True, app=app, argsrepr=f"({ticket})")
    task.link_error(signature("meta.report_failure", arguments, app=app))
    return task


def retry_outcome(agent: str, failing: Sequence[Case], searches: Sequence[str] = ()) -> Outcome:
    why = f"{agent} self-validation failed" if failing else ""
    return Outcome(records=[case.position for case in failing], searches=list(searches), why=why)

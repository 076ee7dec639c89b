"""What the agents know of a language model: a question, and an answer or the lack of one."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from indexing.llm.prompts import Prompt
from indexing.llm.replies import Schema
from indexing.results import LlmProblem, LlmUse


@dataclass(frozen=True)
class Question:
    model: str
    temperature: float
    prompt: Prompt
    schema: Schema
    longest: int
    """The tokens that the reply may take."""


class Answer(NamedTuple):
    reply: Any
    tokens: int
    """What it took, even if that was in an earlier job."""


class NoAnswer(Exception):
    def __init__(self, problem: LlmProblem, cause: str) -> None:
        super().__init__(cause)
        self.problem = problem


class Answers(Protocol):
    def ask(self, question: Question, use: LlmUse) -> Answer: ...


@dataclass(frozen=True)
class Access:
    """What a process needs besides the job's settings. It never travels with a job."""

    cache: Path
    api_key: str | None = None

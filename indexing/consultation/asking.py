"""Fills a prompt with a record, so that it fits the model's window."""

from collections.abc import Sequence
from typing import Any

from indexing.agents.case import Case
from indexing.errors import SettingsError
from indexing.llm.prompts import CORRECTION_BYTES, VARIABLES, Prompt, clipped
from indexing.llm.questions import Answers, Question
from indexing.llm.replies import Schema
from indexing.settings import AgenticConfig

REPLY_TOKENS = {"terms": 150, "gaps": 120, "headings": 500, "refine": 500, "classes": 120}
LEAST_DATA = 600
"""The bytes that a prompt must leave for a record and its candidates."""
NAME_BYTES = 100


class Asker:
    def __init__(self, config: AgenticConfig) -> None:
        self._context = config.llm_context
        self._prompts = {name: Prompt.parse(text) for name, text in config.prompts}
        self._free: dict[str, int] = {}
        for name, prompt in self._prompts.items():
            empty = prompt.filled(dict.fromkeys(("title", "abstract", *VARIABLES[name]), ""))
            self._free[name] = self._room(name, empty)
            if (lacking := LEAST_DATA - self._free[name]) > 0:
                raise SettingsError(
                    f"The prompt {name}.txt leaves no room for a record. Shorten it, or raise "
                    f"llm_context to at least {self._context + lacking:,}."
                )

    def ask(
        self, llm: Answers, case: Case, name: str, schema: Schema, model: str = "", **values: str
    ) -> Any:
        state = case.consultation
        prompt = self._fitted(name, {"title": state.title, "abstract": state.abstract} | values)
        temperature = case.plan.strategy.temperature
        answer = llm.ask(
            Question(model or state.model, temperature, prompt, schema, REPLY_TOKENS[name]),
            state.use,
        )
        state.tokens += answer.tokens
        return answer.reply

    def fitting(self, name: str, candidates: Sequence[str]) -> int:
        """How many of the first candidates leave the record half of the room."""
        room = self._free[name] // 2
        for count, candidate in enumerate(candidates):
            if (room := room - len(candidate.encode()) - 2) < 0:
                return count
        return len(candidates)

    def _room(self, name: str, prompt: Prompt) -> int:
        return self._context - REPLY_TOKENS[name] - CORRECTION_BYTES - prompt.most_tokens

    def _fitted(self, name: str, values: dict[str, str]) -> Prompt:
        """The server would cut the rules off instead."""
        order = ("abstract", "choice", "headings", "missing", "feedback", "title", "candidates")
        for part in (part for part in order if part in values):
            if (room := self._room(name, self._prompts[name].filled(values))) < 0:
                values[part] = clipped(values[part], len(values[part].encode()) + room)
        return self._prompts[name].filled(values)


def distinct(names: Sequence[str]) -> list[str]:
    """Short names by which a reply can tell the candidates apart."""
    short = [clipped(" ".join(name.split()), NAME_BYTES) for name in names]
    return [f"{name} #{n}" if short.count(name) > 1 else name for n, name in enumerate(short, 1)]

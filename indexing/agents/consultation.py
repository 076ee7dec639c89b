"""Consults the language model about a record: what is asked next, of which model, and until when.

The results of the rounds stay as they are, so a record can always fall back on them.
"""

import time
from collections.abc import Callable, Sized
from typing import get_args

from indexing.agents.advisers import Asker, ClassAdviser, HeadingAdviser, TermAdviser, YesNoAdviser
from indexing.agents.base import Observer
from indexing.agents.revision import Reviser
from indexing.agents.state import AgentResult, Consultation, RecordState, Topic, attributed_to
from indexing.agents.validation import ValidationAgent
from indexing.analysis.text import BREAK, Text, fold
from indexing.core.config import AgenticConfig, LlmQuestion
from indexing.core.messages import message
from indexing.core.records import Record
from indexing.core.results import TraceEntry
from indexing.llm.prompts import clipped
from indexing.llm.questions import Answers, NoAnswer
from indexing.model.model import Model

NAME = "llm"
TITLE_BYTES = 1000
REFINING_COST = 1.15
"""A refining question also holds the earlier choice and the feedback."""


class Consultant:
    """Opens consultations, puts their questions, and checks the answers."""

    reads = (*ValidationAgent.reads, "search.library", NAME)

    def __init__(
        self, model: Model, config: AgenticConfig, reviser: Reviser, observer: Observer | None
    ) -> None:
        self._config, self._labels, self._observer = config, model.vocabulary.labels, observer
        self.reviser = reviser
        asker = Asker(model, config, reviser.examples)
        headings = HeadingAdviser(model.vocabulary, asker, config.llm_voters)
        terms = TermAdviser(model, config, asker, reviser.keyword.blocked | ~model.ranked)
        yes_no, classes = YesNoAdviser(model.vocabulary, asker), ClassAdviser(model, asker)
        self._advisers: dict[Topic, Callable[[RecordState, Answers], None]] = {
            "terms": terms.plan,
            "gaps": terms.fill_gaps,
            "headings": headings.choose,
            "yes_no": yes_no.ask,
            "classes": classes.choose,
            "vote": headings.vote,
        }
        self._unasked: dict[Topic, Callable[[RecordState], Sized]] = {
            "yes_no": yes_no.unasked,
            "classes": classes.unasked,
        }

    def open(self, record: Record, state: RecordState) -> bool:
        """Begin a consultation if the settings ask about this record, and say whether they do."""
        config, verdict = self._config, state.validation.data
        if verdict.accepted and not (config.llm == "always" and state.plan.needs_headings):
            return False
        topics: list[Topic] = [t for t in get_args(LlmQuestion) if t in config.llm_questions]
        if "gaps" in topics and not (verdict.missing and config.enable_agentic_mode):
            topics.remove("gaps")
        for _ in config.llm_voters:
            topics.append("vote")
        consultation = Consultation(
            title=clipped(record.title, TITLE_BYTES),
            abstract=clipped(record.abstract, config.llm_abstract_bytes),
            model=state.plan.strategy.preferred_model,
            open=topics,
        )
        state.results[NAME] = AgentResult(data=consultation)
        return True

    def ask(self, state: RecordState, llm: Answers, deadline: float) -> None:
        """Put the record's open questions, until the deadline."""
        consultation = _renewed(state)
        while consultation.open and time.monotonic() < deadline:
            name, before = f"{NAME}.{consultation.open[0]}", consultation.tokens
            started = time.perf_counter()
            with attributed_to(name):
                self._ask(state, llm)
            figures: dict[str, float] = {"tokens": consultation.tokens - before}
            state.steps.append(
                TraceEntry.since(started, name, not consultation.use.problem, figures)
            )

    def _ask(self, state: RecordState, llm: Answers) -> None:
        consultation = state.consultation
        topic = consultation.open[0]
        try:
            self._advisers[topic](state, llm)
        except NoAnswer as error:
            consultation.open, consultation.use.problem = [], error.problem
            outcome = (
                message("was not asked further")
                if consultation.opinions or consultation.yes
                else message("has no part in this result")
            )
            consultation.notes.append(
                message("The language model {part}: {cause}.", part=outcome, cause=error)
            )
            return
        if not (topic in self._unasked and self._unasked[topic](state)):
            consultation.open.pop(0)

    def validate(self, state: RecordState) -> None:
        """Check the quotations, and reopen the question with feedback where that may help."""
        consultation, started = _renewed(state), time.perf_counter()
        for opinion in (*consultation.opinions[-1:], *consultation.votes):
            for choice in opinion.chosen:
                choice.supported = is_quoted(choice.quote, state.plan.text)
        if consultation.opinions and not consultation.use.problem:
            self._reflect(state)
        state.steps.append(
            TraceEntry.since(started, "validation.opinion", not consultation.open, {})
        )
        if self._observer:
            self._observer(NAME, state.results[NAME])

    def _reflect(self, state: RecordState) -> None:
        consultation, config = state.consultation, self._config
        *earlier, latest = consultation.opinions
        verdict = self.reviser.revised(state).validation.data
        feedback = []
        if unsupported := [self._labels[c.heading] for c in latest.chosen if not c.supported]:
            feedback.append(
                fault := message(
                    "The quote is not in the record for: {labels}.", labels="; ".join(unsupported)
                )
            )
            consultation.notes.append(
                message(
                    "{model}, choice {number:d}: {cause}",
                    model=latest.model,
                    number=len(consultation.opinions),
                    cause=fault,
                )
            )
        stronger = config.llm_model or config.strong_model
        moves_up = not verdict.accepted and consultation.model != stronger
        has_new_feedback = bool(feedback) and not (
            earlier and earlier[-1].outline == latest.outline
        )
        has_tries = len(consultation.opinions) < config.keyword_agent_max_iterations
        has_tokens = consultation.tokens + REFINING_COST * latest.tokens <= config.llm_record_tokens
        if not (config.enable_agentic_mode and has_tries and (moves_up or has_new_feedback)):
            return
        if not has_tokens:
            consultation.notes.append(
                message("The language model is not asked again: see llm_record_tokens.")
            )
            return
        if moves_up:
            consultation.model = stronger
            consultation.notes.append(message("Still doubtful: asking {model}.", model=stronger))
            feedback.append(verdict.reasoning)
        if verdict.missing:
            feedback.append(
                message("No heading covers: {terms}.", terms=", ".join(verdict.missing[:4]))
            )
        consultation.open, consultation.feedback = ["headings"], feedback


def _renewed(state: RecordState) -> Consultation:
    """Copy the consultation before it changes: the batch store writes only new objects."""
    state.results[NAME] = state.results[NAME].model_copy(deep=True)
    return state.consultation


def is_quoted(quote: str, text: Text) -> bool:
    """Case and punctuation do not count, and the limit on its length may have cut the last word."""
    wanted = Text.of(quote)
    if not len(wanted.content()):
        return False
    words = _words(wanted)
    ending = "" if words.count(" ") > 2 else " "
    return words + ending in _words(text) + " "


def _words(text: Text) -> str:
    pairs = zip(text.words, text.flags.tolist(), strict=True)
    return "".join(f" {fold(word)}" for word, flags in pairs if not flags & BREAK)

"""Leads a record's consultation: what is asked next, of which model, and when it ends."""

import math
import time
from collections.abc import Callable, Sequence

from indexing.agents.base import Observer
from indexing.agents.case import AgentResult, Case
from indexing.agents.consultation import Consultation, Topic
from indexing.consultation.asking import Asker
from indexing.consultation.classes import ClassAdviser
from indexing.consultation.headings import HeadingAdviser
from indexing.consultation.quotations import is_quoted
from indexing.consultation.revision import Reviser
from indexing.consultation.terms import TermAdviser
from indexing.llm.prompts import clipped
from indexing.llm.questions import Answers, NoAnswer
from indexing.model.model import Model
from indexing.records import Record
from indexing.settings import AgenticConfig
from indexing.trace import Step, blaming

NAME = "llm"
TITLE_BYTES = 1000
REFINING_COST = 1.15
"""A refining question also holds the earlier choice and the feedback."""


class Consultant:
    reads = ("meta", "search", "search.catalogue", "keyword", "classification", "validation", NAME)

    def __init__(
        self, model: Model, config: AgenticConfig, reviser: Reviser, observer: Observer | None
    ) -> None:
        self._config, self._labels, self._observer = config, model.vocabulary.labels, observer
        self.reviser = reviser
        self.colleagues: dict[str | None, Consultant] = {None: self}
        """Who leads the consultation of each specialist's cases, with its models and prompts."""
        asker = Asker(config)
        headings = HeadingAdviser(model.vocabulary, asker, config.llm_voters)
        terms = TermAdviser(model, asker, reviser.keyword.blocked | ~model.ranked)
        self._classes = ClassAdviser(model, asker)
        self._advisers: dict[Topic, Callable[[Case, Answers], None]] = {
            "terms": terms.plan,
            "gaps": terms.fill_gaps,
            "headings": headings.choose,
            "classes": self._classes.choose,
            "vote": headings.vote,
        }

    def run(self, records: Sequence[Record], cases: Sequence[Case], llm: Answers) -> None:
        due = self.open(records, cases)
        while due:
            self.ask(due, llm)
            due = self.validate(due)

    def open(self, records: Sequence[Record], cases: Sequence[Case]) -> list[Case]:
        """Begin a consultation for each case that the settings ask about, and return those."""
        config, due = self._config, []
        for record, case in zip(records, cases, strict=True):
            if not case.plan.searches:
                continue
            verdict = case.validation.data
            if config.llm == "always" or not verdict.accepted:
                topics: list[Topic] = ["terms", "gaps", "headings", "classes"]
                if not (verdict.missing and config.enable_agentic_mode):
                    topics.remove("gaps")
                for _ in config.llm_voters:
                    topics.append("vote")
                state = Consultation(
                    title=clipped(record.title, TITLE_BYTES),
                    abstract=clipped(record.abstract, config.llm_abstract_bytes),
                    model=case.plan.strategy.preferred_model,
                    open=topics,
                )
                case.results[NAME] = AgentResult(data=state)
                due.append(case)
        return due

    def ask(self, cases: Sequence[Case], llm: Answers, seconds: float = math.inf) -> list[Case]:
        """Put the open questions, and return the cases for which there was no time left.

        It goes record by record, so that a budget pays for whole consultations.
        """
        end = time.monotonic() + seconds
        for case in cases:
            if time.monotonic() < end:
                _renew(case)
            while case.consultation.open and time.monotonic() < end:
                state, started = case.consultation, time.perf_counter()
                name, before = f"{NAME}.{state.open[0]}", state.tokens
                with blaming(name):
                    self.colleagues[case.plan.specialist]._ask(case, llm)
                figures: dict[str, float] = {"tokens": state.tokens - before}
                case.steps.append(Step.since(started, name, not state.use.problem, figures))
        return [case for case in cases if case.consultation.open]

    def _ask(self, case: Case, llm: Answers) -> None:
        state = case.consultation
        topic = state.open[0]
        try:
            self._advisers[topic](case, llm)
        except NoAnswer as error:
            state.open, state.use.problem = [], error.problem
            outcome = "was not asked further" if state.opinions else "has no part in this result"
            state.notes.append(f"The language model {outcome}: {error}.")
            return
        if topic != "classes" or not self._classes.unasked(case):
            state.open.pop(0)

    def validate(self, cases: Sequence[Case]) -> list[Case]:
        """Check the quotations, and return the cases that go back with feedback."""
        for case in cases:
            _renew(case)
            state, started = case.consultation, time.perf_counter()
            for opinion in (*state.opinions[-1:], *state.votes):
                for choice in opinion.chosen:
                    choice.supported = is_quoted(choice.quote, case.plan.text)
            if state.opinions and not state.use.problem:
                self.colleagues[case.plan.specialist]._reflect(case)
            case.steps.append(Step.since(started, "validation.opinion", not state.open, {}))
            if self._observer:
                self._observer(NAME, case.results[NAME])
        return [case for case in cases if case.consultation.open]

    def _reflect(self, case: Case) -> None:
        state, config = case.consultation, self._config
        *earlier, latest = state.opinions
        verdict = self.reviser.revised(case).validation.data
        unsupported = [self._labels[own.heading] for own in latest.chosen if not own.supported]
        feedback = [f"The quote is not in the record for: {'; '.join(unsupported)}."]
        feedback = feedback if unsupported else []
        state.notes += [f"{latest.model}, choice {len(state.opinions)}: {own}" for own in feedback]
        stronger = config.llm_model or config.strong_model
        moves_up = not verdict.accepted and state.model != stronger
        is_news = bool(feedback) and not (earlier and earlier[-1].outline == latest.outline)
        has_tries = len(state.opinions) < config.keyword_agent_max_iterations
        has_tokens = state.tokens + REFINING_COST * latest.tokens <= config.llm_record_tokens
        if not (config.enable_agentic_mode and has_tries and (moves_up or is_news)):
            return
        if not has_tokens:
            state.notes.append("The language model is not asked again: see llm_record_tokens.")
            return
        if moves_up:
            state.model = stronger
            state.notes.append(f"Still doubtful: asking {stronger}.")
            feedback.append(verdict.reasoning)
        if verdict.missing:
            feedback.append(f"No heading covers: {', '.join(verdict.missing[:4])}.")
        state.open, state.feedback = ["headings"], feedback


def _renew(case: Case) -> None:
    """The board files only the results that are new objects."""
    case.results[NAME] = case.results[NAME].model_copy(deep=True)

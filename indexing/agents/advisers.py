"""The agents' questions to the language model: search terms, headings and classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from indexing.agents.examples import nearest_examples
from indexing.agents.search import search_strategy
from indexing.agents.state import ClassOpinion, Opinion, Reasoned, RecordState
from indexing.analysis.arrays import Array
from indexing.analysis.text import Text
from indexing.core.config import AgenticConfig
from indexing.core.errors import SettingsError
from indexing.core.messages import message
from indexing.core.records import Scheme
from indexing.llm.prompts import CORRECTION_BYTES, VARIABLES, Prompt, clipped
from indexing.llm.questions import Answers, Question, Schema, fields, one_of, phrase, several
from indexing.model.model import Model
from indexing.searches.base import Query
from indexing.vocabulary.headings import Vocabulary

REPLY_TOKENS = {"terms": 150, "gaps": 120, "headings": 500, "refine": 500, "classes": 120}
REPLY_TOKENS["yes_no"] = 1
WITH_EXAMPLES = ("terms", "headings", "refine", "yes_no")
LEAST_DATA = 600
"""The bytes that a prompt must leave for a record and its candidates."""
NAME_BYTES = 100

TERM_LENGTH = 32
MOST_TERMS, MOST_GAP_TERMS, MOST_GAPS = 4, 3, 6
BY_NAME, BY_SOURCE = 8, 2
SOURCES = {
    "catalogue": "indexed records",
    "embedding": "similar names",
    "widening": "broader terms",
    "semantic": "similar meanings",
}
"""The searches that the model may choose. The lexical one always runs."""

RANKED, SUGGESTED = 10, 4
WORTH_ASKING = 0.1
"""The score from which a ranked heading gets a yes-or-no question."""
MOST_CHOSEN = 4
REASON_LENGTH, QUOTE_LENGTH = 60, 50

AT_ONCE = 10
HEADINGS = 3
SETTLED, HOPELESS = 0.7, 0.05
"""A calibrated class above the first, or below the second, is not worth a question."""


class Asker:
    """Fills a prompt with a record so that it fits the model's window, and asks."""

    def __init__(self, model: Model, config: AgenticConfig, examples: int) -> None:
        self._model, self._context, self._examples = model, config.llm_context, examples
        self._prompts = {name: Prompt.parse(text) for name, text in config.prompts}
        self._free: dict[str, int] = {}
        for name, prompt in self._prompts.items():
            empty = prompt.filled(dict.fromkeys(("title", "abstract", *VARIABLES[name]), ""))
            self._free[name] = self._room(name, empty)
            if (lacking := LEAST_DATA - self._free[name]) > 0:
                raise SettingsError(
                    message(
                        "The prompt {name}.txt leaves no room for a record. Shorten it, or raise "
                        "llm_context to at least {tokens:,}.",
                        name=name,
                        tokens=self._context + lacking,
                    )
                )

    def ask(
        self,
        llm: Answers,
        state: RecordState,
        name: str,
        schema: Schema | None,
        model: str = "",
        **values: str,
    ) -> Any:
        consultation = state.consultation
        values |= {"title": consultation.title, "abstract": consultation.abstract}
        prompt = self._fitted(name, values)
        if name in WITH_EXAMPLES:
            prompt = self._with_examples(name, prompt, state)
        # Some servers give the probabilities as the temperature has changed them.
        temperature = state.plan.strategy.temperature if schema else 1
        answer = llm.ask(
            Question(model or consultation.model, temperature, prompt, schema, REPLY_TOKENS[name]),
            consultation.use,
        )
        consultation.tokens += answer.tokens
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

    def _with_examples(self, name: str, prompt: Prompt, state: RecordState) -> Prompt:
        """The prompt after as many of the nearest indexed records as there is room for."""
        examples = nearest_examples(self._model, state, self._examples)
        while examples and self._room(name, prompt.after(examples)) < 0:
            examples.pop()
        return prompt.after(examples)

    def _fitted(self, name: str, values: dict[str, str]) -> Prompt:
        """The prompt, with its values cut to fit. The server would cut off the rules instead."""
        order = ("abstract", "choice", "headings", "missing", "feedback", "title", "candidates")
        for part in (part for part in order if part in values):
            if (room := self._room(name, self._prompts[name].filled(values))) < 0:
                values[part] = clipped(values[part], len(values[part].encode()) + room)
        return self._prompts[name].filled(values)


def distinct(names: Sequence[str]) -> list[str]:
    """Short names by which a reply can tell the candidates apart."""
    short = [clipped(" ".join(name.split()), NAME_BYTES) for name in names]
    return [f"{name} #{n}" if short.count(name) > 1 else name for n, name in enumerate(short, 1)]


class TermAdviser:
    """Asks for search terms, and searches with them."""

    def __init__(self, model: Model, config: AgenticConfig, asker: Asker, blocked: Array) -> None:
        self._searches, self._config = model.searches, config
        self._asker, self._blocked = asker, blocked
        self._sources = [name for name in SOURCES if name in model.searches]

    def plan(self, state: RecordState, llm: Answers) -> None:
        schema = fields(
            terms=several(phrase(TERM_LENGTH), MOST_TERMS, 1),
            sources=several(one_of(self._sources), len(self._sources)),
        )
        sources = ", ".join(f"{name} ({SOURCES[name]})" for name in self._sources)
        reply = self._asker.ask(llm, state, "terms", schema, sources=sources)
        state.consultation.sources = reply["sources"]
        self._search(state, reply["terms"])

    def fill_gaps(self, state: RecordState, llm: Answers) -> None:
        schema = fields(terms=several(phrase(TERM_LENGTH), MOST_GAP_TERMS))
        missing = ", ".join(state.validation.data.missing[:MOST_GAPS])
        self._search(state, self._asker.ask(llm, state, "gaps", schema, missing=missing)["terms"])

    def _search(self, state: RecordState, terms: list[str]) -> None:
        consultation = state.consultation
        terms = [term for term in terms if term and term not in consultation.terms]
        consultation.terms += terms
        if not (text := Text.of(" ; ".join(terms))).has_words:
            return
        query = Query(text, search_strategy(state, self._config))
        [by_name] = self._searches["lexical"].find([query])
        query = replace(query, uncovered=text.content().tolist(), earlier={"lexical": by_name})
        found = {"lexical": by_name}
        found |= {name: self._searches[name].find([query])[0] for name in consultation.sources}
        for name, hits in found.items():
            allowed = [h for h in hits.headings.tolist() if not self._blocked[h]]
            for heading in allowed[: BY_NAME if name == "lexical" else BY_SOURCE]:
                consultation.suggested.setdefault(
                    heading,
                    message("{part} search for “{terms}”", part=name, terms="; ".join(terms)),
                )
                if name == "lexical" and heading not in consultation.named:
                    consultation.named.append(heading)


class HeadingAdviser:
    """Asks the model to choose among the candidates, and to refine its choice."""

    def __init__(self, vocabulary: Vocabulary, asker: Asker, voters: Sequence[str]) -> None:
        self._labels, self._asker, self._voters = vocabulary.labels, asker, voters

    def choose(self, state: RecordState, llm: Answers) -> None:
        consultation = state.consultation
        prompt = "refine" if consultation.opinions else "headings"
        if opinion := self._ask(state, llm, prompt, consultation.model):
            consultation.opinions.append(opinion)

    def vote(self, state: RecordState, llm: Answers) -> None:
        """Ask the next voter, who learns nothing of the others' choices."""
        consultation = state.consultation
        if opinion := self._ask(state, llm, "headings", self._voters[len(consultation.votes)]):
            consultation.votes.append(opinion)

    def _ask(self, state: RecordState, llm: Answers, prompt: str, model: str) -> Opinion | None:
        consultation = state.consultation
        if not (headings := self._candidates(state, prompt)):
            return None
        choice = fields(
            heading=one_of(headings), reason=phrase(REASON_LENGTH), quote=phrase(QUOTE_LENGTH)
        )
        schema = fields(headings=several(choice, min(MOST_CHOSEN, len(headings)), 1))
        values = {"candidates": "; ".join(headings)}
        if prompt == "refine":
            earlier = (self._labels[choice.heading] for choice in consultation.opinions[-1].chosen)
            values |= {"choice": "; ".join(earlier), "feedback": " ".join(consultation.feedback)}
        before, chosen = consultation.tokens, dict[int, Reasoned]()
        for item in self._asker.ask(llm, state, prompt, schema, model, **values)["headings"]:
            row = headings[item["heading"]]
            chosen.setdefault(
                row, Reasoned(heading=row, reason=item["reason"], quote=item["quote"])
            )
        return Opinion(
            model=model,
            shown=list(headings.values()),
            chosen=list(chosen.values()),
            tokens=consultation.tokens - before,
        )

    def _candidates(self, state: RecordState, prompt: str) -> dict[str, int]:
        """The rows to show, by name. The best come first, so taking the first changes nothing."""
        consultation = state.consultation
        ranked: list[int] = state.keyword.data.candidates[:RANKED].tolist()
        rows = list(dict.fromkeys([*ranked, *consultation.named, *consultation.suggested]))
        rows = rows[: len(ranked) + SUGGESTED]
        names = distinct([self._labels[row] for row in rows])
        return dict(zip(names[: self._asker.fitting(prompt, names)], rows, strict=False))


class YesNoAdviser:
    """Asks of each candidate whether the record is about it, and notes how likely a Yes is."""

    def __init__(self, vocabulary: Vocabulary, asker: Asker) -> None:
        self._labels, self._asker = vocabulary.labels, asker

    def unasked(self, state: RecordState) -> list[int]:
        """Of the ranker's likely headings and of those that the model's terms name."""
        consultation, keywords = state.consultation, state.keyword.data
        likely = keywords.candidates[keywords.scores >= WORTH_ASKING][:RANKED].tolist()
        named = [row for row in consultation.named if row not in likely][:SUGGESTED]
        return [row for row in likely + named if row not in consultation.yes]

    def ask(self, state: RecordState, llm: Answers) -> None:
        """Ask about the next candidate."""
        for row in self.unasked(state)[:1]:
            [name] = distinct([self._labels[row]])
            state.consultation.yes[row] = self._asker.ask(
                llm, state, "yes_no", None, candidate=name
            )


class ClassAdviser:
    """Asks the model to choose among notations, a few at a time."""

    def __init__(self, model: Model, asker: Asker) -> None:
        self._labels, self._asker = model.vocabulary.labels, asker
        self._captions = model.captions

    def unasked(self, state: RecordState) -> dict[tuple[Scheme, str], str]:
        """The candidates that the model has not seen yet, with their captions."""
        if not state.classification:
            return {}
        seen = {entry for opinion in state.consultation.class_opinions for entry in opinion.shown}
        return {
            (scheme, entry.notation): self._caption(scheme, entry.notation)
            for scheme, proposals in state.classification.data.proposed.items()
            if not proposals[0].calibrated or proposals[0].score < SETTLED
            for entry in proposals
            if (not entry.calibrated or entry.score >= HOPELESS)
            and (scheme, entry.notation) not in seen
        }

    def _caption(self, scheme: Scheme, notation: str) -> str:
        captions = self._captions.get(scheme)
        return (captions.caption(notation) if captions else None) or ""

    def choose(self, state: RecordState, llm: Answers) -> None:
        """Ask about the next set of candidates."""
        consultation, unasked = state.consultation, self.unasked(state)
        names = {f"{scheme.upper()} {notation}": (scheme, notation) for scheme, notation in unasked}
        lines = [
            clipped(f"{name}: {unasked[candidate]}".removesuffix(": "), NAME_BYTES)
            for name, candidate in names.items()
        ][:AT_ONCE]
        lines = lines[: self._asker.fitting("classes", lines)]
        if not (shown := list(names)[: len(lines)]):
            return
        headings = state.keyword.data.candidates[:HEADINGS].tolist()
        reply = self._asker.ask(
            llm,
            state,
            "classes",
            fields(classes=several(one_of(shown), MOST_CHOSEN)),
            candidates="\n".join(lines),
            headings="; ".join(self._labels[heading] for heading in headings),
        )
        opinion = ClassOpinion(
            model=consultation.model,
            shown=[names[name] for name in shown],
            chosen=[names[name] for name in reply["classes"]],
        )
        consultation.class_opinions.append(opinion)

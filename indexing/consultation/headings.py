"""The KeywordAgent lets the model choose among the candidates, and refine its choice."""

from collections.abc import Sequence

from indexing.agents.case import Case
from indexing.agents.consultation import Opinion, Reasoned
from indexing.consultation.asking import Asker, distinct
from indexing.llm.questions import Answers
from indexing.llm.replies import fields, one_of, phrase, several
from indexing.vocabulary.headings import Vocabulary

RANKED, SUGGESTED = 10, 4
MOST_CHOSEN = 4
REASON_LENGTH, QUOTE_LENGTH = 60, 50


class HeadingAdviser:
    def __init__(self, vocabulary: Vocabulary, asker: Asker, voters: Sequence[str]) -> None:
        self._labels, self._asker, self._voters = vocabulary.labels, asker, voters

    def choose(self, case: Case, llm: Answers) -> None:
        state = case.consultation
        if opinion := self._ask(case, llm, "refine" if state.opinions else "headings", state.model):
            state.opinions.append(opinion)

    def vote(self, case: Case, llm: Answers) -> None:
        """Ask the next voter, who learns nothing of the others' choices."""
        state = case.consultation
        if opinion := self._ask(case, llm, "headings", self._voters[len(state.votes)]):
            state.votes.append(opinion)

    def _ask(self, case: Case, llm: Answers, prompt: str, model: str) -> Opinion | None:
        state = case.consultation
        if not (headings := self._candidates(case, prompt)):
            return None
        choice = fields(
            heading=one_of(headings), reason=phrase(REASON_LENGTH), quote=phrase(QUOTE_LENGTH)
        )
        schema = fields(headings=several(choice, min(MOST_CHOSEN, len(headings)), 1))
        values = {"candidates": "; ".join(headings)}
        if prompt == "refine":
            earlier = (self._labels[own.heading] for own in state.opinions[-1].chosen)
            values |= {"choice": "; ".join(earlier), "feedback": " ".join(state.feedback)}
        before, chosen = state.tokens, dict[int, Reasoned]()
        for own in self._asker.ask(llm, case, prompt, schema, model, **values)["headings"]:
            row = headings[own["heading"]]
            chosen.setdefault(row, Reasoned(heading=row, reason=own["reason"], quote=own["quote"]))
        return Opinion(
            model=model,
            shown=list(headings.values()),
            chosen=list(chosen.values()),
            tokens=state.tokens - before,
        )

    def _candidates(self, case: Case, prompt: str) -> dict[str, int]:
        """The ranker's best first, so a model that takes the first few changes nothing."""
        state = case.consultation
        ranked: list[int] = case.keyword.data.candidates[:RANKED].tolist()
        others = [h for h in dict.fromkeys([*state.named, *state.suggested]) if h not in ranked]
        rows = ranked + others[:SUGGESTED]
        names = distinct([self._labels[row] for row in rows])
        return dict(zip(names[: self._asker.fitting(prompt, names)], rows, strict=False))

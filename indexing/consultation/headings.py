"""The KeywordAgent lets the model choose among the candidates, and refine its choice."""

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
    def __init__(self, vocabulary: Vocabulary, asker: Asker) -> None:
        self._labels, self._asker = vocabulary.labels, asker

    def choose(self, case: Case, llm: Answers) -> None:
        state = case.consultation
        prompt = "refine" if state.opinions else "headings"
        if not (headings := self._candidates(case, prompt)):
            return
        choice = fields(
            heading=one_of(headings), reason=phrase(REASON_LENGTH), quote=phrase(QUOTE_LENGTH)
        )
        schema = fields(headings=several(choice, min(MOST_CHOSEN, len(headings)), 1))
        values = {"candidates": "; ".join(headings)}
        if state.opinions:
            earlier = (self._labels[own.heading] for own in state.opinions[-1].chosen)
            values |= {"choice": "; ".join(earlier), "feedback": " ".join(state.feedback)}
        before, chosen = state.tokens, dict[int, Reasoned]()
        for own in self._asker.ask(llm, case, prompt, schema, **values)["headings"]:
            row = headings[own["heading"]]
            chosen.setdefault(row, Reasoned(heading=row, reason=own["reason"], quote=own["quote"]))
        opinion = Opinion(
            model=state.model,
            shown=list(headings.values()),
            chosen=list(chosen.values()),
            tokens=state.tokens - before,
        )
        state.opinions.append(opinion)

    def _candidates(self, case: Case, prompt: str) -> dict[str, int]:
        """The ranker's best first, so a model that takes the first few changes nothing."""
        state = case.consultation
        ranked: list[int] = case.keyword.data.candidates[:RANKED].tolist()
        others = [h for h in dict.fromkeys([*state.named, *state.suggested]) if h not in ranked]
        rows = ranked + others[:SUGGESTED]
        names = distinct([self._labels[row] for row in rows])
        return dict(zip(names[: self._asker.fitting(prompt, names)], rows, strict=False))

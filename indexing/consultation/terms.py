"""The MetaAgent's search terms, the SearchAgent's terms for the gaps, and the search with them."""

from dataclasses import replace

from indexing.agents.case import Case
from indexing.agents.search import STRATEGIES
from indexing.arrays import Array
from indexing.consultation.asking import Asker
from indexing.llm.questions import Answers
from indexing.llm.replies import fields, one_of, phrase, several
from indexing.model.model import Model
from indexing.searches.base import Query
from indexing.text import Text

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


class TermAdviser:
    def __init__(self, model: Model, asker: Asker, blocked: Array) -> None:
        self._searches, self._asker, self._blocked = model.searches, asker, blocked
        self._sources = [name for name in SOURCES if name in model.searches]

    def plan(self, case: Case, llm: Answers) -> None:
        schema = fields(
            terms=several(phrase(TERM_LENGTH), MOST_TERMS, 1),
            sources=several(one_of(self._sources), len(self._sources)),
        )
        sources = ", ".join(f"{name} ({SOURCES[name]})" for name in self._sources)
        reply = self._asker.ask(llm, case, "terms", schema, sources=sources)
        case.consultation.sources = reply["sources"]
        self._search(case, reply["terms"])

    def fill_gaps(self, case: Case, llm: Answers) -> None:
        schema = fields(terms=several(phrase(TERM_LENGTH), MOST_GAP_TERMS))
        missing = ", ".join(case.validation.data.missing[:MOST_GAPS])
        self._search(case, self._asker.ask(llm, case, "gaps", schema, missing=missing)["terms"])

    def _search(self, case: Case, terms: list[str]) -> None:
        state = case.consultation
        terms = [term for term in terms if term and term not in state.terms]
        state.terms += terms
        if not (text := Text.of(" ; ".join(terms))).has_words:
            return
        query = Query(text, STRATEGIES[case.plan.text_type])
        [by_name] = self._searches["lexical"].find([query])
        query = replace(query, uncovered=text.content().tolist(), earlier={"lexical": by_name})
        found = {"lexical": by_name}
        found |= {name: self._searches[name].find([query])[0] for name in state.sources}
        for name, hits in found.items():
            allowed = [h for h in hits.headings.tolist() if not self._blocked[h]]
            for heading in allowed[: BY_NAME if name == "lexical" else BY_SOURCE]:
                state.suggested.setdefault(heading, f"{name} search for “{'; '.join(terms)}”")
                if name == "lexical" and heading not in state.named:
                    state.named.append(heading)

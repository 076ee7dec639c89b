"""One plugin of each kind. Each reads its table under [plugin_settings] in schlagwerk.toml."""

from collections.abc import Sequence

from schlagwerk.plugins import Advice, Agent, Context, Draft, Hits, Query, Rule, Search


class Glossary(Search):
    """Finds headings by abbreviations that the vocabulary lacks."""

    def find(self, queries: Sequence[Query]) -> list[Hits]:
        return [self.context.hits(self._found(query)) for query in queries]

    def _found(self, query: Query) -> dict[str, tuple[float, int]]:
        """Each heading's score, and the place of its word for `explain`."""
        glossary = self.context.settings
        return {
            glossary[word]: (0.8 if place < query.title_length else 0.3, place)
            for place, word in reversed(list(enumerate(query.words)))
            if word in glossary
        }

    def explain(self, signals: list[float], words: list[str]) -> str:
        return f"“{words[int(signals[1])]}” stands for it"


class Companions(Agent):
    """A record with one heading also gets another, which may call for a third."""

    max_iterations = 5

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        for heading in (*context.settings, *context.settings.values()):
            if not context.id_of(heading):
                raise ValueError(f"the vocabulary has no heading {heading}")

    def advise(self, draft: Draft) -> Advice | None:
        pairs = self.context.settings
        selected = [subject.label for subject in draft.result.subjects if subject.selected]
        for heading in selected:
            if heading in pairs and (companion := pairs[heading]) not in selected:
                return Advice(
                    reason=f"{companion} always goes with {heading}.",
                    headings={companion: 0.9},
                    review=True,
                    again=companion in pairs,
                )
        return None


class Publishers(Rule):
    """Routes by the beginning of the ISBN."""

    def route(self, draft: Draft) -> str | None:
        for beginning, target in self.context.settings.items():
            if any(isbn.startswith(beginning) for isbn in draft.record.isbns):
                return str(target)
        return None

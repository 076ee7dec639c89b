"""Routes records to the specialists, and lets those that take over have their rounds."""

from collections.abc import Sequence

from indexing.agents.case import Case
from indexing.hints import Hints
from indexing.languages import language_of
from indexing.stages.base import Stage


class Routing(Stage):
    name = "meta.route"

    def execute(self, cases: Sequence[Case], iteration: int) -> list[Case]:
        specialists = self.meta.config.specialists
        for case in cases:
            named = [name for own in case.advice for name in own.data.specialists]
            names = list(dict.fromkeys([*named, *self._fitting(case)]))
            voters = [name for name in names if specialists[name].votes]
            taking = [name for name in names if name not in voters][:1]
            notes = [f"The specialist {name} takes over." for name in taking]
            notes += [f"The specialist {name} has a vote." for name in voters]
            self.file(case, Hints(specialists=taking + voters), notes, specialists=len(notes))
        return []

    def _fitting(self, case: Case) -> list[str]:
        proposed = case.classification.data.proposed if case.classification else {}
        firsts = {scheme: [own[0].notation] for scheme, own in proposed.items()}
        language = language_of(case.record.language, case.plan.text.german_share)
        return [
            name
            for name, own in self.meta.config.specialists.items()
            if own.has_conditions and own.fits(firsts, language, case.plan.complexity)
        ]


def routed(case: Case) -> list[str]:
    result = case.results.get(f"hints.{Routing.name}")
    return result.data.specialists if result else []


class Handover(Stage):
    """From here on, a case has the specialist's results in the place of the earlier ones."""

    name, result = "keyword.specialist", "validation"

    def is_due(self, case: Case) -> bool:
        return any(not self.meta.config.specialists[name].votes for name in routed(case))

    def execute(self, cases: Sequence[Case], iteration: int) -> list[Case]:
        for name, specialist in self.meta.specialists.items():
            own = [case for case in cases if routed(case)[0] == name]
            for case, anew in zip(own, specialist.take_up(own, name), strict=True):
                case.results = anew.results
        return []

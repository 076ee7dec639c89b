"""Routes records to the specialists, and lets those that take over have their rounds."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from indexing.agents.case import Case
from indexing.errors import SettingsError
from indexing.hints import Hints
from indexing.languages import language_of
from indexing.stages.base import Stage

if TYPE_CHECKING:
    from indexing.agents.meta import MetaAgent


class Routing(Stage):
    name = "meta.route"

    def __init__(self, meta: "MetaAgent") -> None:
        super().__init__(meta)
        predicted = meta.model.classifiers if meta.config.enable_classification else {}
        for name, own in meta.config.specialists.items():
            if own.classes and not any(entry.split()[0] in predicted for entry in own.classes):
                raise SettingsError(
                    f"specialists.{name} would get no record, since this job gives no class in "
                    "its schemes. Name another scheme, train this one, or leave out --no-classes."
                )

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

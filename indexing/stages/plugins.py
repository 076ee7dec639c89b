"""A plugin's agent or routing rule as a stage. What it says is checked, and becomes hints."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from indexing.agents.case import Case
from indexing.hints import ClassHint, HeadingHint, Hints
from indexing.plugins.installed import task_of
from indexing.plugins.interface import Advice, Agent, Draft, Rule
from indexing.plugins.loading import guarded, plain
from indexing.results import Evidence
from indexing.stages.base import Stage

if TYPE_CHECKING:
    from indexing.agents.meta import MetaAgent

REVIEW = "review"
MOST_ITERATIONS = 10


class PluginStage(Stage):
    def __init__(self, meta: "MetaAgent", plugin: str) -> None:
        super().__init__(meta)
        self.plugin, self.name = plugin, task_of(plugin)

    def draft(self, case: Case, iteration: int) -> Draft:
        """Of copies, which the plugin may do with as it likes."""
        record, result = case.record, self.meta.draft(case.record, case)
        return Draft(
            record.model_copy(deep=True),
            result.model_copy(deep=True),
            case.plan.complexity,
            iteration,
        )


class RuleStage(PluginStage):
    def __init__(self, meta: "MetaAgent", plugin: str, rule: Rule) -> None:
        super().__init__(meta, plugin)
        self._rule = rule

    def execute(self, cases: Sequence[Case], iteration: int) -> list[Case]:
        targets = [*self.meta.config.specialists, REVIEW]
        for case in cases:
            draft = self.draft(case, iteration)
            with guarded(self.plugin):
                if (target := self._rule.route(draft)) not in (*targets, None):
                    raise ValueError(f"route returned {target!r}, and none of {targets}")
            if target == REVIEW:
                hints = Hints(doubts=[f"The rule {self.plugin} sends it to review."])
            else:
                hints = Hints(specialists=[target] if target else [])
            notes = [f"The rule {self.plugin} names {own}." for own in hints.specialists]
            self.file(case, hints, notes, routed=target is not None)
        return []


class AgentStage(PluginStage):
    def __init__(self, meta: "MetaAgent", plugin: str, agent: Agent) -> None:
        super().__init__(meta, plugin)
        self._agent, self._vocabulary = agent, meta.model.vocabulary

    def execute(self, cases: Sequence[Case], iteration: int) -> list[Case]:
        return [case for case in cases if self._advise(case, iteration)]

    def _advise(self, case: Case, iteration: int) -> bool:
        """Whether the agent gets another attempt. A draft has the earlier advice applied."""
        draft, agent = self.draft(case, iteration), self._agent
        selected = {subject.id for subject in draft.result.subjects if subject.selected}
        with guarded(self.plugin):
            if not isinstance(advice := agent.advise(draft), Advice | None):
                raise TypeError(f"advise returned a {type(advice).__name__}, and no Advice")
            advice = advice and Advice.model_validate(dict(advice))  # its dicts can be changed
            limit = min(agent.max_iterations, MOST_ITERATIONS)
        earlier = case.results.get(self.result)
        hints = earlier.data if earlier else Hints()
        if advice is None:
            self.file(case, hints)
            return False
        again = advice.again and iteration < limit and self.meta.config.enable_agentic_mode
        own, notes = self._checked(advice)
        if advice.review or (advice.again and not again) or selected.intersection(own.rejected):
            own.doubts = notes[:1]
        self.file(case, hints + own, notes, not advice.again, headings=len(own.headings))
        return again

    def _checked(self, advice: Advice) -> tuple[Hints, list[str]]:
        evidence = Evidence(source=self.plugin, detail=plain(advice.reason).removesuffix("."))
        ids, notes = {}, [f"{self.plugin}: {evidence.detail}."]
        for heading in (*advice.headings, *advice.rejected):
            [row] = self._vocabulary.rows(self._vocabulary.current([plain(heading)])).tolist()
            if row >= 0:
                ids[heading] = self._vocabulary.ids[row]
            else:
                notes.append(f"{self.plugin}: the vocabulary has no heading '{plain(heading)}'.")
        hints = Hints(
            headings=[
                HeadingHint(id=ids[heading], weight=weight, evidence=evidence)
                for heading, weight in advice.headings.items()
                if heading in ids
            ],
            classes=[
                ClassHint(scheme=scheme, notation=plain(notation), weight=weight, evidence=evidence)
                for scheme, own in advice.classes.items()
                for notation, weight in own.items()
            ],
            rejected=[ids[heading] for heading in advice.rejected if heading in ids],
        )
        return hints, notes

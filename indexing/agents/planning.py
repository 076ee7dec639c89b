"""The MetaAgent's plan for a record."""

from collections.abc import Sequence

from indexing.agents.case import AgentResult, Case, Plan
from indexing.agents.strategies import TextType, choose_strategy, detect_text_type
from indexing.agents.terms import complexities, main_terms
from indexing.records import Record
from indexing.remote.findings import Work
from indexing.settings import AgenticConfig
from indexing.text import MAX_ABSTRACT, MAX_TITLE, Text
from indexing.texts import Texts

NO_TEXT = "The record has no words to index. Give it a title or an abstract."


def plan_records(
    records: Sequence[Record], searches: list[str], config: AgenticConfig
) -> list[AgentResult[Plan]]:
    plans = _plans([_text_of(record, config) for record in records], searches, config)
    return [_result(record, plan, config) for record, plan in zip(records, plans, strict=True)]


def _text_of(record: Record, config: AgenticConfig) -> Text:
    text = Text.of(record.title, record.abstract)
    if config.use_existing and not text.has_words:
        return Text.of(" ; ".join(record.keywords))
    return text


def _result(record: Record, plan: Plan, config: AgenticConfig) -> AgentResult[Plan]:
    if record.error or not plan.text.has_words:
        plan.searches = []
    plan.work = Work.of(record) if config.sources else None
    notes = [
        f"The {part} was shortened from {len(content):,} to its first {limit:,} characters."
        for part, content, limit in (
            ("title", record.title, MAX_TITLE),
            ("abstract", record.abstract, MAX_ABSTRACT),
        )
        if len(content) > limit
    ]
    return AgentResult(
        success=bool(plan.searches),
        data=plan,
        confidence=float(bool(plan.searches)),
        error_message=record.error,
        reflection_notes=notes if plan.searches else [NO_TEXT],
    )


def _plans(texts: Sequence[Text], searches: list[str], config: AgenticConfig) -> list[Plan]:
    batch = Texts.of(texts)
    demands = complexities(batch)
    types: list[TextType] = ["general"] * len(texts)
    if config.enable_text_type_detection:
        types = list(map(detect_text_type, texts))
    strategies = {
        own: choose_strategy(own if config.enable_adaptive_strategy else "general", config)
        for own in set(types)
    }
    return [
        Plan(
            text=text,
            terms=terms,
            text_type=own,
            complexity=demand,
            strategy=strategies[own],
            searches=searches,
        )
        for text, terms, own, demand in zip(
            texts, main_terms(batch, demands), types, demands, strict=True
        )
    ]


def take_up_passage(case: Case, config: AgenticConfig) -> bool:
    """If a source has found text for a record without an abstract, begin anew with it."""
    old, work = case.plan, case.plan.work
    if work is None or old.passage or old.text.has_abstract:
        return False
    passages = [own for found in case.findings.values() for own in found.passages if own.text]
    if not passages:
        return False
    passage = max(passages, key=lambda own: (own.is_abstract, len(own.text)))
    work = work.model_copy(update={"abstract": f"{work.abstract} {passage.text}".strip()})
    [plan] = _plans([Text.of(work.title, work.abstract)], old.searches, config)
    plan.work, plan.passage = work, passage.model_copy(update={"text": ""})
    plan.earlier_searches = case.search.iteration_count if "search" in case.results else 0
    what = "an abstract" if passage.is_abstract else "text"
    note = f"{passage.source} has {what} ({passage.address}): searching again with it."
    notes = [*case.results["meta"].reflection_notes, note]
    case.results["meta"] = AgentResult(data=plan, confidence=1, reflection_notes=notes)
    for name in [name for name in case.results if name.startswith(("search", "classification"))]:
        del case.results[name]
    return True

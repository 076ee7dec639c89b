"""The MetaAgent's plan for a record: its main terms, its text type and its strategy."""

from collections.abc import Sequence

import numpy as np

from indexing.agents.skipping import is_complete, skipped_parts
from indexing.agents.state import AgentResult, Plan, RecordState, Strategy, TextType
from indexing.analysis.arrays import Array, Ragged, run_starts
from indexing.analysis.text import (
    BREAK,
    CAPITAL,
    FILLER,
    FORM,
    MAX_ABSTRACT,
    MAX_TITLE,
    NUMBER,
    STOP,
    Text,
    Texts,
    fold,
    key,
)
from indexing.core.config import AgenticConfig
from indexing.core.messages import message
from indexing.core.records import Description, Record
from indexing.facets.fiction import stated_fiction
from indexing.model.model import Model
from indexing.searches.existing import existing_terms
from indexing.sources.findings import Work

NO_TEXT = message("The record has no words to index. Give it a title or an abstract.")

FEWEST, MOST = 6, 14


def plan_records(
    records: Sequence[Record], searches: list[str], model: Model, config: AgenticConfig
) -> list[AgentResult[Plan]]:
    plans = _plans([_text_of(record, config) for record in records], searches, config)
    for record, plan in zip(records, plans, strict=True):
        _complete(plan, record, model, config)
    return list(map(_result, records, plans))


def _text_of(record: Record, config: AgenticConfig) -> Text:
    text = Text.of(record.title, record.abstract)
    if config.use_existing and not text.has_words:
        return Text.of(" ; ".join(record.keywords))
    return text


def _complete(plan: Plan, record: Record, model: Model, config: AgenticConfig) -> None:
    """Add what the record says besides its text, and so what it still needs."""
    plan.description = Description.of(record)
    plan.existing = existing_terms(record) if config.use_existing else []
    plan.fiction = stated_fiction(record, plan.text)
    plan.skipped = skipped_parts(record, model, config)
    if plan.fiction and config.enable_text_type_detection:
        plan.text_type = "fiction"
        plan.strategy = choose_strategy(plan.text_type, config)
    gets_form_alone = plan.fiction and accepts_fiction(model, config)
    plan.needs_headings = not (gets_form_alone or "subjects" in plan.skipped)
    if plan.needs_headings and config.sources:
        plan.work = Work.of(record)
    if record.error or not plan.text.has_words or is_complete(plan, model, config):
        plan.searches = []


def accepts_fiction(model: Model, config: AgenticConfig) -> bool:
    """Whether a novel is accepted with its form alone. An untrained model accepts nothing."""
    return config.fiction_topics != "review" and (model.calibrated or model.gives_classes_only)


def _result(record: Record, plan: Plan) -> AgentResult[Plan]:
    notes = [
        message(
            "The {part} was shortened from {length:,} to its first {limit:,} characters.",
            part=part,
            length=len(content),
            limit=limit,
        )
        for part, content, limit in (
            (message("title"), record.title, MAX_TITLE),
            (message("abstract"), record.abstract, MAX_ABSTRACT),
        )
        if len(content) > limit
    ]
    has_text = plan.text.has_words and not record.error
    return AgentResult(
        success=has_text,
        data=plan,
        confidence=float(has_text),
        error_message=record.error,
        reflection_notes=notes if has_text else [NO_TEXT],
    )


def _plans(texts: Sequence[Text], searches: list[str], config: AgenticConfig) -> list[Plan]:
    batch = Texts.of(texts)
    complexity_of = complexities(batch)
    types: list[TextType] = ["general"] * len(texts)
    if config.enable_text_type_detection:
        types = list(map(detect_text_type, texts))
    strategies = {text_type: choose_strategy(text_type, config) for text_type in set(types)}
    return [
        Plan(
            text=text,
            terms=terms,
            text_type=text_type,
            complexity=complexity,
            strategy=strategies[text_type],
            searches=searches,
        )
        for text, terms, text_type, complexity in zip(
            texts, main_terms(batch, complexity_of), types, complexity_of, strict=True
        )
    ]


def replan_with_passage(state: RecordState, config: AgenticConfig) -> bool:
    """If a source has found text for a record without an abstract, begin anew with it."""
    old, work = state.plan, state.plan.work
    if work is None or old.passage or old.text.has_abstract:
        return False
    passages = [
        passage for found in state.findings.values() for passage in found.passages if passage.text
    ]
    if not passages:
        return False
    passage = max(passages, key=lambda passage: (passage.is_abstract, len(passage.text)))
    work = work.model_copy(update={"abstract": f"{work.abstract} {passage.text}".strip()})
    [plan] = _plans([Text.of(work.title, work.abstract)], old.searches, config)
    plan.description, plan.skipped, plan.fiction = old.description, old.skipped, old.fiction
    plan.existing, plan.work = old.existing, work
    if old.fiction:
        plan.text_type, plan.strategy = old.text_type, old.strategy
    plan.passage = passage.model_copy(update={"text": ""})
    plan.earlier_searches = state.search.iteration_count if "search" in state.results else 0
    what = message("an abstract") if passage.is_abstract else message("further text")
    note = message(
        "{source} has {part} ({address}): searching again with it.",
        source=passage.source,
        part=what,
        address=passage.address,
    )
    notes = [*state.results["meta"].reflection_notes, note]
    state.results["meta"] = AgentResult(data=plan, confidence=1, reflection_notes=notes)
    for name in [name for name in state.results if name.startswith(("search", "classification"))]:
        del state.results[name]
    return True


def complexities(texts: Texts) -> list[float]:
    """From 0 for a single word towards 1 for a long text with many different words."""
    different = texts.count(_distinct(texts, texts.content)[0]).tolist()
    return [round(count / (count + 50), 3) for count in different]


def main_terms(texts: Texts, complexities: list[float]) -> list[list[int]]:
    """For each text the places of the title's words, and of the abstract's most frequent ones."""
    is_term = texts.flags & (STOP | BREAK | FILLER | NUMBER) == 0
    is_term[texts.content] |= texts.count(is_term)[texts.owners[texts.content]] == 0
    tokens, counts = _distinct(texts, np.flatnonzero(is_term))
    owners, in_title = texts.owners[tokens], texts.in_title[tokens]
    is_german = texts.german_shares[owners] > 0.5
    is_noun = np.where(is_german, texts.flags[tokens] & CAPITAL > 0, counts > 1)
    # A short record has no frequent word, so there every word counts.
    wanted = in_title | is_noun | (texts.count(tokens)[owners] <= MOST)
    order = np.lexsort([key[wanted] for key in (tokens, -counts, ~in_title, owners)])
    tokens = tokens[wanted][order]
    terms = Ragged.grouped(texts.tokens.ranks[tokens], texts.owners[tokens], len(texts))
    return [
        sorted(places[: FEWEST + round((MOST - FEWEST) * complexity)].tolist())
        for places, complexity in zip(terms.rows(), complexities, strict=True)
    ]


def _distinct(texts: Texts, tokens: Array) -> tuple[Array, Array]:
    """Of each text's stems among these tokens, the first token and how many there are."""
    keys = texts.scoped_stems(tokens)
    order = keys.argsort()
    starts = run_starts(keys[order])
    return np.minimum.reduceat(tokens[order], starts), np.diff(starts, append=len(tokens))


def choose_strategy(text_type: TextType, config: AgenticConfig) -> Strategy:
    name, fewest, most, model, temperature = {
        "scientific": ("Wissenschaftliche Präzision", 10, 20, config.scientific_model, 0.25),
        "fiction": ("Literarische Erschließung", 5, 15, config.fiction_model, 0.4),
    }.get(
        text_type if config.enable_adaptive_strategy else "general",
        ("Allgemeine Verschlagwortung", 5, 20, config.general_model, 0.3),
    )
    return Strategy(
        name=name,
        min_keywords=fewest,
        max_keywords=most,
        preferred_model=config.llm_model or model,
        temperature=temperature,
    )


def _cues(words: str) -> dict[int, str]:
    """The key of each form, written as word/ending/ending, and the word that it is a form of."""
    cues: dict[int, str] = {}
    for entry in words.split():
        word, *endings = entry.split("/")
        cues |= {key(fold(word + ending)): word for ending in ("", *endings)}
    return cues


_SCIENTIFIC = _cues(
    """methode/n ergebnis/se/sen/ses studie/n analyse/n/s untersuchung/en hypothese/n/s daten
    experiment/e/en/s dissertation empirisch/e/en/er/es messung/en method/s result/s study studies
    analysis investigation/s hypothesis data conclusion/s empirical experimental measurement/s"""
)
_REPORT = _cues(
    """bericht/e/es/s abschlussbericht/s jahresbericht/s schlussbericht/s tätigkeitsbericht/s
    gutachten/s empfehlung/en handlungsempfehlung/en fazit berichtszeitraum berichtsjahr report/s
    recommendation/s findings annual"""
)
_GERMAN_GENRES = _cues(
    "roman/e/en/s kriminalroman/s erzählung/en novelle/n krimi/s märchen kurzgeschichte/n"
)
_ENGLISH_GENRES = _cues("novel/s novella fiction tale/s")
_FICTION = _cues("protagonist/en/in/s thriller/s heldin heroine")
# A history book has these too, so they count only beside a word above.
_NARRATIVE = _cues("kapitel/n geschichte/n erzählt abenteuer story stories adventure/s hero")
_CUES = {*_SCIENTIFIC, *_REPORT, *_GERMAN_GENRES, *_ENGLISH_GENRES, *_FICTION, *_NARRATIVE}


def detect_text_type(text: Text) -> TextType:
    """Two different cues make a type. They are whole words, so "Romanik" is no novel."""
    if not (forms := _CUES.intersection(text.table[:, FORM].tolist())):
        return "general"

    def count(cues: dict[int, str]) -> int:
        return len({cues[form] for form in forms if form in cues})

    # In English "Roman" is about Rome.
    genres = _ENGLISH_GENRES | (_GERMAN_GENRES if text.german_share >= 0.5 else {})
    fiction = count(genres) + count(_FICTION) + 2 * _is_subtitled_as(text, genres | _FICTION)
    counts: dict[TextType, int] = {
        "scientific": count(_SCIENTIFIC),
        "fiction": fiction and fiction + count(_NARRATIVE),
        "report": count(_REPORT),
    }
    text_type = max(counts, key=lambda name: counts[name])
    return text_type if counts[text_type] >= 2 else "general"


def _is_subtitled_as(text: Text, genres: dict[int, str]) -> bool:
    """As in "Der Schwarm : Roman" and "Beloved : a novel"."""
    end = text.title_length
    if end < 3 or int(text.table[end - 1, FORM]) not in genres:
        return False
    before = [word.lower() for word in text.words[end - 3 : end - 1]]
    return before[1] in ":." or (before[0] in ":." and before[1] in ("a", "ein", "eine"))

"""A record's text type, and the strategy that follows from it."""

from typing import Literal

from pydantic import BaseModel

from indexing.settings import AgenticConfig
from indexing.text import FORM, Text, fold, key

TextType = Literal["scientific", "fiction", "report", "general"]


class Strategy(BaseModel):
    name: str
    min_keywords: int
    max_keywords: int
    preferred_model: str
    temperature: float


def choose_strategy(text_type: TextType, config: AgenticConfig) -> Strategy:
    name, fewest, most, model, temperature = {
        "scientific": ("Wissenschaftliche Präzision", 10, 20, config.scientific_model, 0.25),
        "fiction": ("Literarische Erschließung", 5, 15, config.fiction_model, 0.4),
    }.get(text_type, ("Allgemeine Verschlagwortung", 5, 20, config.general_model, 0.3))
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

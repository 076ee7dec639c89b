"""A record's own keywords, headings and classes as hints, where the user asks for that."""

from collections.abc import Iterator

import numpy as np

from indexing.agents.case import Case
from indexing.classes.learned import LearnedClassifier
from indexing.hints import ClassHint, HeadingHint, Hints
from indexing.model.model import Model
from indexing.records import Record, Scheme
from indexing.results import Evidence
from indexing.searches.lexical import match_names
from indexing.text import Text
from indexing.vocabulary.notations import normalise, with_main_class

SOURCE = "existing"
GIVEN, WHOLE_KEYWORD, IN_KEYWORD, CAPTION = 0.95, 0.5, 0.15, 0.5
"""Rules of thumb. CAPTION scales what a class's caption gives as a keyword."""
CLASS_POWER, CLASS_FLOOR = 1.2, 0.3
"""Tuned for nDCG@5 on TIB-SID."""
MOST_KEYWORDS = 30


def existing_hints(record: Record, case: Case, model: Model) -> Hints:
    has = Evidence(source=SOURCE, detail="the record has it already")
    given = {
        scheme: {notation: 1.0 for own in written for notation in normalise(scheme, own)}
        for scheme, written in record.classes.items()
    }
    hints = Hints(
        headings=[
            HeadingHint(id=own, weight=GIVEN, evidence=has)
            for own in model.vocabulary.current(record.subjects)
        ],
        classes=[
            ClassHint(scheme=scheme, notation=notation, weight=GIVEN, evidence=has)
            for scheme, notations in record.classes.items()
            for notation in notations
        ],
        odds=odds_by_classes(case, given, model, CLASS_POWER),
    )
    # A table's "Schlagwörter" may be words, and no ids.
    words = [own for own in record.subjects if own[:1].isalpha() and "://" not in own]
    for keyword in [*record.keywords, *words][:MOST_KEYWORDS]:
        hints.headings += _named(keyword, 1, f"the record's keyword “{keyword}”", model)
    for hint in hints.classes:
        captions = model.captions.get(hint.scheme)
        if captions and hint.scheme not in _learned(model):
            for notation in normalise(hint.scheme, hint.notation):
                detail = f"the caption of the record's class {notation}"
                hints.headings += _named(captions.caption(notation) or "", CAPTION, detail, model)
    return hints


def _learned(model: Model) -> dict[str, LearnedClassifier]:
    return {s: own for s, own in model.classifiers.items() if isinstance(own, LearnedClassifier)}


def _named(words: str, scale: float, detail: str, model: Model) -> Iterator[HeadingHint]:
    text, vocabulary = Text.of(words), model.vocabulary
    match = match_names(text, vocabulary.names, 3, model.ranked)
    for place in np.flatnonzero((match["exactness"] > 0) & ~match["nested"]):
        weight = WHOLE_KEYWORD if match["words"][place] == len(text.content()) else IN_KEYWORD
        yield HeadingHint(
            id=vocabulary.ids[vocabulary.names.heading[match["name"][place]]],
            weight=scale * weight * (0.3 if match["qualifier"][place] < 0 else 1),
            evidence=Evidence(source=SOURCE, detail=detail),
        )


def odds_by_classes(
    case: Case, classes: dict[Scheme, dict[str, float]], model: Model, power: float
) -> dict[str, float]:
    """Headings that go with these classes in the training records gain on the others.

    Each class comes with its probability. Those that are equally sure count as one set.
    """
    keywords, logs = case.keyword.data, []
    headings, scores = keywords.candidates[keywords.proposed], keywords.scores[keywords.proposed]
    for scheme, chances in classes.items():
        if any(chances.values()) and len(headings) and (classifier := _learned(model).get(scheme)):
            labels: dict[float, list[str]] = {}
            for notation, chance in chances.items():
                labels.setdefault(chance, []).extend(with_main_class(scheme, notation))
            agreements = [classifier.agreement(headings, own) for own in labels.values()]
            shares = np.average(agreements, axis=0, weights=list(labels)) + CLASS_FLOOR
            if (known := ~np.isnan(shares)).any():
                usual = np.average(shares[known], weights=scores[known] + 1e-9)
                logs.append(np.where(known, np.log(shares / usual), 0))
    if not logs:
        return {}
    odds = np.exp(power * np.mean(logs, axis=0)).tolist()
    return {model.vocabulary.ids[row]: own for row, own in zip(headings, odds, strict=True)}

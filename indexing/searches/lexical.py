"""Finds the headings whose label or variant stands in the text."""

from collections.abc import Sequence

import numpy as np

from indexing.arrays import Array
from indexing.searches.base import Hits, Query, Search
from indexing.text import ACRONYM, BASE, CAPITAL, FILLER, FORM, NUMBER, STEM, Text, phrase_keys
from indexing.vocabulary.headings import Vocabulary
from indexing.vocabulary.names import MAX_WORDS, Kind, Names

MAX_HITS = 60
# By how exactly the words agree: in their stems, but for inflection, or letter by letter.
_EXACTNESS = np.array([0.25, 0.95, 1.0])


class LexicalSearch(Search):
    signals = (
        "score",
        "count",
        "in_title",
        "place",
        "span",
        "name",
        "kind",
        "words",
        "exactness",
        "scattered",
        "nested",
        "ambiguity",
        "qualifier",
        "capital",
    )

    def __init__(self, vocabulary: Vocabulary, ranked: Array) -> None:
        self._names, self._ranked = vocabulary.names, ranked

    def find(self, queries: Sequence[Query]) -> list[Hits]:
        return [self._find(query.text, query.strategy.max_results) for query in queries]

    def _find(self, text: Text, limit: int) -> Hits:
        match = match_names(text, self._names, limit, self._ranked)
        score = _score(match, text)
        headings = self._names.heading[match["name"]]
        by_heading = np.lexsort((-score, headings))
        unique, first = np.unique(headings[by_heading], return_index=True)
        chosen = by_heading[first]
        # A label and a variant may match the same words, which is one occurrence.
        occurrences = np.unique(unique.searchsorted(headings) * len(text.table) + match["place"])
        counts = np.bincount(occurrences // max(len(text.table), 1))
        match |= {"score": score, "count": score}
        table = {name: match[name][chosen] for name in self.signals}
        table["count"] = counts
        # Each repetition closes a part of the gap, but never turns a weak match into a strong one.
        table["score"] = table["score"] * (1 + (1 - table["score"]) * 0.9 * (1 - 1 / counts))
        order = np.lexsort((table["place"], -table["score"]))[:MAX_HITS]
        return Hits.of(headings[chosen][order], [table[name][order] for name in self.signals])

    def explain(self, signals: list[float], words: list[str]) -> str:
        _, count, in_title, place, span, name, kind = map(int, signals[:7])
        where = "title" if in_title else "abstract"
        times = f", {count} times in all" if count > 1 else ""
        variant = f" (the variant “{self._names.texts[name]}”)" if kind == Kind.VARIANT else ""
        return f"“{' '.join(words[place : place + span])}” in the {where}{variant}{times}"


def match_names(text: Text, names: Names, limit: int, wanted: Array) -> dict[str, Array]:
    """Every occurrence of a wanted heading's name. Stop words and punctuation are passed over."""
    content = text.content()
    phrases = phrase_keys(text.table[content, : FORM + 1], MAX_WORDS)
    keys = np.concatenate(phrases)
    name, phrase = names.called(keys[:, STEM], limit)
    kept = wanted[names.heading[name]]
    name, phrase = name[kept], phrase[kept]
    offsets = np.cumsum([0, *map(len, phrases)])
    words = offsets.searchsorted(phrase, side="right")
    start = phrase - offsets[words - 1]
    place, last = content[start], content[start + words - 1]
    flags = text.flags[place]
    exactness = np.where(names.keys[name, FORM] == keys[phrase, FORM], 2, 0)
    exactness = np.maximum(exactness, names.keys[name, BASE] == keys[phrase, BASE])
    match = {
        "name": name,
        "kind": names.kind[name],
        "words": words,
        "place": place,
        "span": last - place + 1,
        "in_title": last < text.title_length,
        "exactness": exactness,
        "scattered": last - place + 1 != names.length[name],
        "nested": _is_nested(start, words, len(content)),
        "ambiguity": np.bincount(phrase)[phrase],
        "qualifier": _qualifier_support(name, names, text),
        "capital": flags & CAPITAL > 0,
    }
    # The firm MAN is not the word "Mann", and a page number is not a subject.
    is_word = ~names.is_acronym[name] | ((flags & ACRONYM > 0) & (exactness > 0))
    is_word &= (words > 1) | (flags & NUMBER == 0) | match["in_title"]
    return {signal: values[is_word] for signal, values in match.items()}


def _is_nested(start: Array, words: Array, size: int) -> Array:
    """Whether a longer match holds this one, as "Homogene Katalyse" holds "Katalyse"."""
    longest = np.zeros(size, int)
    np.maximum.at(longest, start, start + words)
    reach_before = np.r_[0, np.maximum.accumulate(longest)]
    return np.asarray((longest[start] > start + words) | (reach_before[start] >= start + words))


def _qualifier_support(name: Array, names: Names, text: Text) -> Array:
    """1 where a name's qualifier is in the text too, -1 where not, and 0 where it has none."""
    stems, owners = names.qualifiers.gather(name)
    support = np.zeros(len(name))
    support[owners] = -1
    support[owners[(stems[:, None] == text.stems).any(axis=1)]] = 1
    return support


def _score(match: dict[str, Array], text: Text) -> Array:
    """A rule of thumb for how telling a match is. It is all that an untrained model has."""
    flags = text.flags[match["place"]]
    single = match["words"] == 1
    is_no_noun = single & ~match["capital"] & (text.german_share > 0.5)
    score = np.where(match["in_title"], 0.75, 0.4) + 0.15 * ~single
    score *= np.where(single, _EXACTNESS[match["exactness"]], 0.8 + 0.1 * match["exactness"])
    for doubt, factor in (
        (match["kind"] != Kind.LABEL, 0.9),
        (match["scattered"], 0.6),
        (match["nested"], 0.5),
        (match["qualifier"] < 0, 0.55),
        (is_no_noun, 0.4),
        (single & (flags & FILLER > 0), 0.3),
    ):
        score[doubt] *= factor
    return np.asarray(score)

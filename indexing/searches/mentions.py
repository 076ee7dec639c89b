"""Finds where a text mentions a name, in the forms in which people write names."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from indexing.analysis.arrays import Array, Ragged, find, find_many
from indexing.analysis.text import (
    ACRONYM,
    BASE,
    BREAK,
    CAPITAL,
    FLAGS,
    NUMBER,
    Text,
    Texts,
    base,
    fold,
    key,
    phrase_keys,
    stem,
)
from indexing.vocabulary.aliases import initials_key, root_key
from indexing.vocabulary.headings import Vocabulary
from indexing.vocabulary.names import MAX_WORDS
from indexing.vocabulary.places import adjective_roots

SHORTEST_PART = 4
_CREDITS = set("hrsg hg herausgegeben bearb begründet ed eds edited editor editors".split())
_ADJECTIVES = ("sch", "sche", "schen", "scher", "sches", "schem")
_LONG_GENITIVE = re.compile("(?:(?<=[dgsz])|(?<=ch))es$")


class Form(IntEnum):
    """How the text has an alias."""

    LITERAL = 0
    GENITIVE = 1
    DERIVED = 2  # sächsisch, Stuttgarter, Catalonia
    COMPOUND = 3  # Lutherbild


class Neighbour(IntEnum):
    """What stands before or after a mention."""

    OTHER = 0
    BREAK = 1
    NUMBER = 2
    CAPITAL = 3
    FORENAME = 4
    ARTICLE = 5
    AND = 6
    BY = 7  # as before an editor
    FOR = 8  # as in a festschrift
    PREPOSITION = 9
    IN = 10


_WORDS = {
    word: kind
    for kind, words in {
        Neighbour.ARTICLE: "der dem den die das des the",
        Neighbour.AND: "und and",
        Neighbour.BY: "von by",
        Neighbour.FOR: "für for",
        Neighbour.PREPOSITION: "im am aus nach bei vom um bis zwischen über of from at near",
        Neighbour.IN: "in",
    }.items()
    for word in words.split()
}


class Setting(NamedTuple):
    """How a mention stands in its record."""

    in_title: bool
    before: Neighbour
    """An article is looked past."""
    after: Neighbour
    shape: Neighbour
    """Of its last word."""
    letters: int
    topic: bool
    """Whether it is one word that also names a topic, and so probably a common noun."""
    described: bool
    """Whether it is a part of an author's or the publisher's name."""
    credits: bool
    """Whether the title goes on to name editors, whose names are no subjects."""
    title_length: int
    has_abstract: bool
    german: float


@dataclass(slots=True)
class Mention:
    """The first place at which a text has an alias."""

    alias: int
    form: Form
    place: int
    span: int = 1
    words: int = 1
    count: int = 1
    is_nested: bool = False
    """Whether it stands only within longer ones, as Hamburg does in "Universität Hamburg"."""


class MentionFinder:
    """Looks up a batch's words and phrases among the vocabulary's aliases."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary, self._aliases = vocabulary, vocabulary.aliases
        self._of_word = lru_cache(maxsize=50_000)(self._look_up_word)
        self._is_forename = lru_cache(maxsize=20_000)(self._look_up_forename)
        self._of_compound = lru_cache(maxsize=5_000)(self._look_up_compound)
        self._is_topic = lru_cache(maxsize=10_000)(self._look_up_topic)

    def find(self, texts: Sequence[Text]) -> list[list[Mention]]:
        """For each text its mentions, in the order of the text."""
        return list(map(self._in_text, texts, self._phrases(Texts.of(texts))))

    def _phrases(self, texts: Texts) -> list[Array]:
        """For each text the alias, place, span and words of each mention of several words."""
        tokens, found = texts.content, [np.zeros((0, 5), int)]
        breaks = np.cumsum(texts.flags & BREAK > 0)
        keys = phrase_keys(np.ascontiguousarray(texts.table[tokens, BASE]), MAX_WORDS)
        for words, phrases in enumerate(keys[1:], start=2):
            rows = find_many(self._aliases.keys, phrases)
            starts = np.flatnonzero(rows >= 0)
            first, last = tokens[starts], tokens[starts + words - 1]
            owners, span = texts.owners[first], last - first + 1
            kept = (owners == texts.owners[last]) & (texts.in_title[first] == texts.in_title[last])
            kept &= (span <= words + 4) & (breaks[last] - breaks[first] < words)
            place = first - texts.tokens.starts[owners]
            found.append(np.c_[owners, rows[starts], place, span, np.full(len(span), words)][kept])
        table = np.concatenate(found)
        table = table[table[:, 0].argsort(kind="stable")]
        return Ragged.grouped(table[:, 1:], table[:, 0], len(texts)).rows()

    def _in_text(self, text: Text, phrases: Array) -> list[Mention]:
        words = text.words
        found = [Mention(row, Form.LITERAL, *rest) for row, *rest in phrases.tolist()]
        inside = {n for m in found for n in range(m.place, m.place + m.span)}
        for place in text.content().tolist():
            if not ((word := words[place])[0].isupper() or word.endswith(_ADJECTIVES)):
                continue
            readings = self._of_word(word)
            if not readings and place < text.title_length:
                readings = self._of_compound(word)
            for row, form in readings:
                found.append(Mention(row, form, place, is_nested=place in inside))
        first: dict[tuple[int, bool], Mention] = {}
        for mention in sorted(found, key=lambda mention: mention.place):
            known = first.setdefault((mention.alias, mention.form >= Form.DERIVED), mention)
            if known is not mention:
                known.count += 1
                known.is_nested &= mention.is_nested
        return list(first.values())

    def _look_up_word(self, word: str) -> tuple[tuple[int, Form], ...]:
        if len(folded := fold(word)) < 2:
            return ()
        keys = [(key(folded), Form.LITERAL)]
        if word.isupper():
            keys += [(initials_key(word), Form.LITERAL)]
        if len(folded) > 3 and word.endswith("s"):
            bare = dict.fromkeys((folded[:-1], _LONG_GENITIVE.sub("", folded)))
            keys += [(key(name), Form.GENITIVE) for name in bare if name != folded]
        keys += [(root_key(root), Form.DERIVED) for root in sorted(adjective_roots(word))]
        rows = self._aliases.rows(np.array([pair[0] for pair in keys], np.uint64)).tolist()
        found = [(row, form) for row, (_, form) in zip(rows, keys, strict=True) if row >= 0]
        return tuple([pair for pair in found if pair[1] != Form.DERIVED] or found)

    def _look_up_compound(self, word: str) -> tuple[tuple[int, Form], ...]:
        """The longest name that a word begins with, where a topic makes up the rest."""
        folded = fold(word) if word[0].isupper() else ""
        cuts = range(len(folded) - SHORTEST_PART, SHORTEST_PART - 1, -1)
        rows = self._aliases.rows(np.array([key(folded[:cut]) for cut in cuts], np.uint64))
        for cut, row in zip(cuts, rows.tolist(), strict=True):
            if row >= 0 and not self._is_topic(folded[:cut]) and self._is_topic(folded[cut:]):
                return ((row, Form.COMPOUND),)
        return ()

    def _look_up_forename(self, word: str) -> bool:
        return bool(find(self._aliases.forenames, np.array([key(fold(word))], np.uint64))[0] >= 0)

    def _look_up_topic(self, word: str) -> bool:
        """Whether a word is the name of a topic."""
        names, folded = self._vocabulary.names, fold(word)
        found, _ = names.called(np.array([key(stem(folded))], np.uint64), limit=5)
        found = found[names.keys[found, BASE] == key(base(folded))]
        return bool(self._vocabulary.is_topic[names.heading[found]].any())

    def setting(
        self, text: Text, words: list[str], mention: Mention, described: set[str]
    ) -> Setting:
        """`described` are the folded words of the authors' and the publisher's names."""
        start, stop = mention.place, mention.place + mention.span
        before, phrase = self._kind_of(text, words, start - 1), words[start:stop]
        if before == Neighbour.ARTICLE:
            before = min(max(before, self._kind_of(text, words, start - 2)), Neighbour.PREPOSITION)
        names = [fold(word) for word in phrase if word[1:] and word[0].isupper()]
        return Setting(
            in_title=start < text.title_length,
            before=before,
            after=self._kind_of(text, words, stop),
            shape=self._kind_of(text, words, stop - 1),
            letters=sum(map(len, phrase)),
            topic=mention.words == 1 and self._is_topic(phrase[0]),
            described=bool(names) and described.issuperset(names),
            credits=not _CREDITS.isdisjoint(map(str.lower, words[: text.title_length])),
            title_length=text.title_length,
            has_abstract=text.has_abstract,
            german=text.german_share,
        )

    def _kind_of(self, text: Text, words: list[str], place: int) -> Neighbour:
        if not 0 <= place < len(words) or (flags := int(text.table[place, FLAGS])) & BREAK:
            return Neighbour.BREAK
        if kind := _WORDS.get(words[place].lower()):
            return kind
        if flags & (CAPITAL | ACRONYM):
            return Neighbour.FORENAME if self._is_forename(words[place]) else Neighbour.CAPITAL
        return Neighbour.NUMBER if flags & NUMBER else Neighbour.OTHER

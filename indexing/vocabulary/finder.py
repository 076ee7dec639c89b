"""Finds headings by the beginning of a label or a variant, as someone types it."""

from bisect import bisect_left

import numpy as np

from indexing.arrays import Array
from indexing.formats.rows import clean, heading_id
from indexing.text import Text, fold
from indexing.vocabulary.headings import Vocabulary

BY_WORD = 300


class Finder:
    def __init__(self, vocabulary: Vocabulary, frequency: Array) -> None:
        self._vocabulary, self._names, self._frequency = vocabulary, vocabulary.names, frequency
        self._order = np.array(sorted(range(len(self._names.texts)), key=self._folded), np.int32)

    def _folded(self, name: int) -> str:
        return fold(self._names.texts[name])

    def find(self, typed: str, limit: int) -> list[tuple[int, str]]:
        """Each heading with the name that fits: equal ones, then those given most often."""
        [row], start = self._vocabulary.rows([heading_id(typed)]), fold(clean(typed))
        if row >= 0 or not start:
            return [(int(row), "")] * bool(start)
        low, equal, high = (
            bisect_left(self._order, start + end, key=self._folded)
            for end in ("", "\0", "\U0010ffff")
        )
        found: dict[int, str] = {}
        for names in (self._order[low:equal], self._order[equal:high], self._with_words(typed)):
            frequency = self._frequency[self._names.heading[names]]
            rank = frequency - 0.5 * (self._names.kind[names] > 0) - self._names.length[names] / 100
            for name in names[np.argsort(-rank, kind="stable")[: 5 * limit]].tolist():
                found.setdefault(int(self._names.heading[name]), self._names.texts[name])
        return list(found.items())[:limit]

    def _with_words(self, typed: str) -> Array:
        """The names that have all the words, anywhere."""
        text = Text.of(typed)
        stems = np.unique(text.stems[text.content()])
        names = np.unique(self._names.containing(stems, BY_WORD)[0])
        own, owners = self._names.stems.gather(names)
        shared = np.bincount(owners, np.isin(own, stems), len(names))
        return np.asarray(names[shared >= len(stems)])

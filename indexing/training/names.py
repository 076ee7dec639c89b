"""Learns from all training records when a name that a text mentions is its subject."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from indexing.analysis.arrays import Array
from indexing.analysis.storage import ArrayFolder
from indexing.analysis.text import Text
from indexing.core.records import Description
from indexing.ranking.forest import ForestSize, fit_trees, is_one_sided
from indexing.searches.mentions import Mention
from indexing.searches.names import (
    COUNT,
    IN_TITLE,
    OF_THE_TEXT,
    NameSearch,
    Usage,
    given_keys,
    usage_keys,
)
from indexing.vocabulary.headings import Vocabulary

MENTIONS = ForestSize(150, 16, 0.05, penalty=5, smallest_leaf=20)
SHORTENED = 3
"""One mention in so many is learned as that of a record without an abstract."""


class Mentions(NamedTuple):
    """What one record teaches."""

    usage: Array
    """A row for each of its `Usage` keys: the key, and 1 if that is not in the title."""
    new: list[tuple[int, list[float], bool]]
    """For each name in its title that no other record has: key, signals, and if it is a subject."""


class MentionReader:
    """Reads the training records' mentions, and compares them with their headings."""

    def __init__(self, vocabulary: Vocabulary, frequency: Array) -> None:
        self._vocabulary, self._frequency = vocabulary, frequency
        self._search = NameSearch(vocabulary, np.zeros_like(frequency))

    def read(
        self, texts: Sequence[Text], descriptions: Sequence[Description], given: Sequence[Array]
    ) -> list[Mentions]:
        return list(map(self._of, texts, descriptions, given, self._search.finder.find(texts)))

    def _of(
        self, text: Text, description: Description, given: Array, mentions: list[Mention]
    ) -> Mentions:
        vocabulary, names = self._vocabulary, given[~self._vocabulary.is_topic[given]].tolist()
        keys, meant = usage_keys(vocabulary, mentions), {}
        places, ids, unknown = list(range(len(mentions))), [], []
        for n, mention in enumerate(mentions):
            meanings = vocabulary.aliases.headings[mention.alias]
            meant[mention.alias] = rows = [row for row in names if row in meanings]
            if rows:
                ids += ["", *(vocabulary.ids[row] for row in rows)]
                places += [n] * (len(rows) + 1)
            is_wanted = mention.place < text.title_length or mention.words > 1
            if is_wanted and self._frequency[meanings].sum() == len(rows):
                unknown.append(mention)
        keys = np.r_[keys, given_keys(keys[places[len(mentions) :]], ids)]
        in_abstract = np.array([mentions[n].place >= text.title_length for n in places], np.uint64)
        kinds, new = vocabulary.entity_types, []
        if any(mention.place < text.title_length for mention in unknown):
            for mention, heading, signals in self._search.read(text, description, unknown):
                if signals[IN_TITLE]:
                    is_given = any(kinds[row] == kinds[heading] for row in meant[mention.alias])
                    new.append((int(usage_keys(vocabulary, [mention])[0]), signals, is_given))
        return Mentions(np.c_[keys, in_abstract], new)


def write_names(mentions: Sequence[Mentions], folder: ArrayFolder) -> None:
    """Write the `Usage`, and if there are enough new names, the forest that scores them."""
    table = np.concatenate([np.zeros((1, 2), np.uint64), *(record.usage for record in mentions)])
    folder["keys"], places = np.unique(table[:, 0], return_inverse=True)
    counts = np.bincount(2 * places + table[:, 1].astype(int), minlength=2 * places.max() + 2)
    folder["counts"] = counts.reshape(-1, 2).astype(np.float32)
    new = [row for record in mentions for row in record.new]
    truth = np.array([is_given for _, _, is_given in new], bool)
    if is_one_sided(truth):
        return
    met = Usage.load(folder).of(np.array([key for key, _, _ in new], np.uint64)).sum(axis=1)
    table = np.c_[[signals for _, signals, _ in new], met - 1].astype(np.float32)
    table[::SHORTENED, [COUNT, OF_THE_TEXT.index("has_abstract")]] = 1, 0
    folder.put_text("mentions.forest", fit_trees([table], truth, MENTIONS).text)

"""The headings' labels and variants, keyed so that a text's phrases can be looked up."""

import re
from collections.abc import Sequence
from enum import IntEnum
from itertools import pairwise

import numpy as np

from indexing.arrays import Array, Ragged, Shelf, find
from indexing.text import ACRONYM, BREAK, FLAGS, FORM, STEM, STOP, analyse, phrase_keys, tokens

MAX_WORDS = 6
_QUALIFIER = re.compile(r"\s+[(<]([^()<>]*)[)>]")


class Kind(IntEnum):
    LABEL = 0
    VARIANT = 1
    ENGLISH = 2


def split_qualifier(name: str) -> tuple[str, str]:
    """ "Bank <Möbel>" and "Bank (Möbel)" are both "Bank", qualified by "Möbel"."""
    return _QUALIFIER.sub("", name), " ".join(_QUALIFIER.findall(name))


class Names:
    """A heading's names lie together, its label first."""

    def __init__(self, shelf: Shelf) -> None:
        self.texts = shelf.strings("texts")
        self.heading = shelf["heading"]
        self.kind = shelf["kind"]
        self.keys = shelf["keys"]
        """The whole name's key by stems, bases and forms."""
        self.length = shelf["length"]
        """How many tokens it has, stop words included."""
        self.is_acronym = shelf["is_acronym"]
        self.stems = shelf.ragged("stems")
        self.qualifiers = shelf.ragged("qualifiers")
        self.first = shelf["first"]
        """Where each heading's names begin."""
        self.stems_of_heading = shelf.ragged("stems_of_heading")
        self._phrases, self._by_phrase = shelf["phrases"], shelf.ragged("by_phrase")
        self._words, self._by_word = shelf["words"], shelf.ragged("by_word")

    def of(self, heading: int) -> list[str]:
        return [self.texts[name] for name in range(self.first[heading], self.first[heading + 1])]

    def called(self, keys: Array, limit: int) -> tuple[Array, Array]:
        """The names whose stems have these keys, and for each the place of its key."""
        return _look_up(self._phrases, self._by_phrase, keys, limit)

    def containing(self, stems: Array, limit: int) -> tuple[Array, Array]:
        """The shortest names with one of these stems, and for each the place of its stem."""
        return _look_up(self._words, self._by_word, stems, limit)


def _look_up(keys: Array, names: Ragged, wanted: Array, limit: int) -> tuple[Array, Array]:
    rows = find(keys, wanted)
    places = np.flatnonzero(rows >= 0)
    found, owners = names.gather(rows[places], limit)
    return found, places[owners]


def _meaningful(table: Array) -> Array:
    return np.asarray(table[table[:, FLAGS] & (STOP | BREAK) == 0])


def write_names(names_by_heading: Sequence[dict[str, Kind]], shelf: Shelf) -> None:
    texts = [text for names in names_by_heading for text in names]
    kinds = np.array([kind for names in names_by_heading for kind in names.values()], np.uint8)
    first = np.cumsum([0, *map(len, names_by_heading)])
    stems, qualifiers, lengths, words = [], [], [], []
    for text in texts:
        name, qualifier = split_qualifier(text)
        table = analyse(tokens(name))
        lengths.append(len(table))
        words.append(_meaningful(table))
        stems.append(words[-1][:, STEM].tolist())
        qualifiers.append(_meaningful(analyse(tokens(qualifier)))[:, STEM] if qualifier else ())
    keys = _name_keys(words)
    stem_rows = Ragged.of(stems, np.uint64)
    shelf.put_strings("texts", texts)
    shelf["heading"] = np.arange(len(names_by_heading), dtype=np.int32).repeat(np.diff(first))
    shelf["kind"], shelf["first"], shelf["keys"] = kinds, first, keys
    shelf["length"] = np.array(lengths, np.int32)
    shelf["is_acronym"] = np.array([len(w) == 1 and bool(w[0, FLAGS] & ACRONYM) for w in words])
    shelf.put_ragged("stems", stem_rows)
    shelf.put_ragged("qualifiers", Ragged.of(qualifiers, np.uint64))
    own = [set().union(*stems[start:stop]) for start, stop in pairwise(first)]
    shelf.put_ragged("stems_of_heading", Ragged.of([sorted(keys) for keys in own], np.uint64))
    named = np.flatnonzero(keys[:, STEM])
    _write_index(shelf, "phrase", keys[named, STEM], named, kinds[named])
    sizes = np.diff(stem_rows.starts)
    owners = np.arange(len(texts)).repeat(sizes)
    _write_index(shelf, "word", stem_rows.values, owners, sizes[owners])


def _name_keys(words: Sequence[Array]) -> Array:
    """A name without words, or with too many to occur in a text, gets the key 0."""
    keys = np.zeros((len(words), FORM + 1), np.uint64)
    sizes = np.array([len(table) for table in words])
    for size in range(1, MAX_WORDS + 1):
        if len(rows := np.flatnonzero(sizes == size)):
            joined = np.concatenate([words[row][:, : FORM + 1] for row in rows.tolist()])
            keys[rows] = phrase_keys(joined, size)[-1][::size]
    return keys


def _write_index(shelf: Shelf, name: str, keys: Array, names: Array, rank: Array) -> None:
    order = np.lexsort((rank, keys))
    shelf[f"{name}s"], starts = np.unique(keys[order], return_index=True)
    shelf.put_ragged(f"by_{name}", Ragged(names[order].astype(np.int32), np.r_[starts, len(keys)]))

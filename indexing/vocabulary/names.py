"""The headings' labels and variants, keyed so that a text's phrases can be looked up."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from enum import IntEnum
from functools import cached_property
from itertools import pairwise

import numpy as np

from indexing.analysis.arrays import Array, Ragged, find, run_starts
from indexing.analysis.storage import ArrayFolder, Strings
from indexing.analysis.text import (
    ACRONYM,
    BREAK,
    FLAGS,
    FORM,
    STEM,
    STOP,
    analyse,
    fold,
    phrase_keys,
    tokens,
)
from indexing.core.headings import QUALIFIER

MAX_WORDS = 6
_FILTER_SHIFT = 43
_SORTED_BYTES = 24
_CHUNK = 20_000


class Kind(IntEnum):
    """Whether a name is the label, a variant or the English label."""

    LABEL = 0
    VARIANT = 1
    ENGLISH = 2


class Names:
    """All names of all headings. A heading's names lie together, its label first."""

    def __init__(self, folder: ArrayFolder) -> None:
        self.texts = folder.strings("texts")
        self.heading = folder["heading"]
        self.kind = folder["kind"]
        self.keys = folder["keys"]
        """The whole name's key by stems, bases and forms."""
        self.length = folder["length"]
        """How many tokens it has, stop words included."""
        self.is_acronym = folder["is_acronym"]
        self.stems = folder.ragged("stems")
        self.qualifiers = folder.ragged("qualifiers")
        self.first = folder["first"]
        """Where each heading's names begin."""
        self.stems_of_heading = folder.ragged("stems_of_heading")
        self._phrases, self._by_phrase = folder["phrases"], folder.ragged("by_phrase")
        self._words, self._by_word = folder["words"], folder.ragged("by_word")
        self._stored_order = folder["order"] if (folder / "order.npy").exists() else None

    def of(self, heading: int) -> list[str]:
        """All names of a heading."""
        return [self.texts[name] for name in range(self.first[heading], self.first[heading + 1])]

    def beginning_with(self, text: str) -> tuple[Array, Array]:
        """The names that equal a text and those that go on, whatever their case and accents."""
        low, equal, high = (
            bisect_left(self._order, fold(text) + end, key=lambda name: fold(self.texts[name]))
            for end in ("", "\0", "\U0010ffff")
        )
        return self._order[low:equal], self._order[equal:high]

    @cached_property
    def _order(self) -> Array:
        return _alphabetical(self.texts) if self._stored_order is None else self._stored_order

    def called(self, keys: Array, limit: Array | int) -> tuple[Array, Array]:
        """The names whose stems have these keys, and for each the place of its key."""
        likely = np.flatnonzero(self._may_be_name.take(keys >> _FILTER_SHIFT))
        limits = np.broadcast_to(limit, len(keys))[likely]
        names, places = _look_up(self._phrases, self._by_phrase, keys[likely], limits)
        return names, likely[places]

    @cached_property
    def _may_be_name(self) -> Array:
        """True for the first bits of each name's key, which spares most phrases a search."""
        known = np.zeros(2 ** (64 - _FILTER_SHIFT), bool)
        known[self._phrases >> _FILTER_SHIFT] = True
        return known

    def containing(self, stems: Array, limit: int) -> tuple[Array, Array]:
        """The shortest names with one of these stems, and for each the place of its stem."""
        return _look_up(self._words, self._by_word, stems, np.full(len(stems), limit))


def _look_up(keys: Array, names: Ragged, wanted: Array, limits: Array) -> tuple[Array, Array]:
    rows = find(keys, wanted)
    places = np.flatnonzero(rows >= 0)
    found, owners = names.gather(rows[places], limits[places])
    return found, places[owners]


def write_names(
    names_by_heading: Iterable[dict[str, Kind]], is_topic: Array, folder: ArrayFolder
) -> None:
    """Store the names and their indexes as the arrays that `Names` reads."""
    kinds, counts = bytearray(), []

    def all_texts() -> Iterator[str]:
        for names in names_by_heading:
            kinds.extend(names.values())
            counts.append(len(names))
            yield from names

    folder.put_strings("texts", all_texts())
    folder["heading"] = np.arange(len(is_topic), dtype=np.int32).repeat(counts)
    folder["kind"], folder["first"] = np.array(kinds, np.uint8), np.cumsum([0, *counts])
    # Each step reads what it needs from the folder, so that millions of names fit in memory.
    folder["order"] = _alphabetical(folder.strings("texts"))
    _write_words(folder)
    stems, headings = folder.ragged("stems"), folder["heading"]
    sizes = stems.lengths.astype(np.int32)
    owners = np.arange(len(sizes), dtype=np.int32).repeat(sizes)
    folder.put_ragged("stems_of_heading", _distinct(stems.values, headings[owners], len(is_topic)))
    # A look-up takes the first few, and fifty villages of one name must not crowd out a topic.
    behind, keys = ~is_topic[headings] * np.int32(1000), folder["keys"][:, STEM]
    named = np.flatnonzero(keys).astype(np.int32)
    _write_index(folder, "phrase", keys[named], named, (behind + folder["kind"])[named])
    _write_index(folder, "word", stems.values, owners, (behind + sizes)[owners])


def _alphabetical(texts: Strings) -> Array:
    """The names in the order of their folded texts. Only long ties are compared as strings."""
    folded = (fold(texts[name]).encode() for name in range(len(texts)))
    beginnings = np.fromiter(folded, f"S{_SORTED_BYTES}", len(texts))
    order = beginnings.argsort(kind="stable").astype(np.int32)
    long = np.flatnonzero(beginnings.view(np.uint8)[_SORTED_BYTES - 1 :: _SORTED_BYTES][order])
    for start, stop in pairwise(np.r_[run_starts(beginnings[order[long]]), len(long)]):
        if stop - start > 1:
            tied = long[start:stop]
            order[tied] = sorted(order[tied].tolist(), key=lambda name: fold(texts[name]))
    return order


def _write_words(folder: ArrayFolder) -> None:
    texts = folder.strings("texts")
    keys = np.zeros((len(texts), FORM + 1), np.uint64)
    lengths, is_acronym = np.zeros(len(texts), np.int32), np.zeros(len(texts), bool)
    stems: dict[str, list[Ragged]] = {"stems": [], "qualifiers": []}
    for start in range(0, max(len(texts), 1), _CHUNK):
        rows = slice(start, start + _CHUNK)
        chunk = [texts[name] for name in range(len(texts))[rows]]
        qualifiers, _ = _words(" ".join(QUALIFIER.findall(text)) for text in chunk)
        words, lengths[rows] = _words(QUALIFIER.sub("", text) for text in chunk)
        acronyms = np.bincount(words.owners, words.values[:, FLAGS] & ACRONYM > 0, len(chunk))
        keys[rows] = _name_keys(words)
        is_acronym[rows] = (words.lengths == 1) & (acronyms > 0)
        for name, found in (("stems", words), ("qualifiers", qualifiers)):
            stems[name].append(Ragged(found.values[:, STEM].copy(), found.starts.astype(np.int32)))
    folder["keys"], folder["length"], folder["is_acronym"] = keys, lengths, is_acronym
    del keys
    for name, chunks in stems.items():
        starts = np.concatenate([[0], *(part.lengths for part in chunks)]).cumsum()
        folder.put_ragged(name, Ragged(np.concatenate([part.values for part in chunks]), starts))


def name_keys(texts: Iterable[str]) -> tuple[Array, Array]:
    """Each text's keys by stems, bases and forms, and the number of its meaningful words."""
    words, _ = _words(texts)
    return _name_keys(words), words.lengths


def _words(texts: Iterable[str]) -> tuple[Ragged, Array]:
    """Each text's meaningful words with their keys, and how many tokens it has in all."""
    split = [tokens(text) if text else [] for text in texts]
    table = analyse([token for words in split for token in words])
    lengths = np.array([len(words) for words in split], np.int32)
    kept = table[:, FLAGS] & (STOP | BREAK) == 0
    owners = np.arange(len(split)).repeat(lengths)
    return Ragged.grouped(table[kept], owners[kept], len(split)), lengths


def _name_keys(words: Ragged) -> Array:
    """A name without words, or with too many to occur in a text, gets the key 0."""
    keys = np.zeros((len(words), FORM + 1), np.uint64)
    for size in range(1, MAX_WORDS + 1):
        if len(rows := np.flatnonzero(words.lengths == size)):
            joined = words.values[words.places(rows)[0], : FORM + 1]
            keys[rows] = phrase_keys(joined, size)[-1][::size]
    return keys


def _distinct(values: Array, owners: Array, count: int) -> Ragged:
    order = np.lexsort((values, owners))
    values, owners = values[order], owners[order]
    kept = np.ones(len(values), bool)
    kept[1:] = (values[1:] != values[:-1]) | (owners[1:] != owners[:-1])
    return Ragged(values[kept], owners[kept].searchsorted(np.arange(count + 1)))


def _write_index(folder: ArrayFolder, name: str, keys: Array, names: Array, rank: Array) -> None:
    order = np.lexsort((rank, keys))
    keys = keys[order]
    starts = run_starts(keys)
    folder[f"{name}s"] = keys[starts]
    folder.put_ragged(f"by_{name}", Ragged(names[order], np.r_[starts, len(keys)]))

"""An index of all that a text may call a place, person, body, event or work."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from enum import IntEnum
from itertools import islice

import numpy as np

from indexing.analysis.arrays import Array, Ragged, find, run_starts
from indexing.analysis.storage import ArrayFolder
from indexing.analysis.text import BASE, FORM, fold, key
from indexing.core.headings import Heading, split_qualifier
from indexing.vocabulary.names import Kind, Names, name_keys
from indexing.vocabulary.places import other_names, place_roots

MOST_VARIANTS = 6
FEWEST_BEARERS = 3
"""So many persons must have a word as their first forename for it to count as one."""

_KIND_OF_PLACE = re.compile(
    r"^(?:Land|Landkreis|Kreis|Regierungsbezirk|Bezirk|Kanton|Provinz|Departement|Region|Halbinsel"
    r"|Insel|Republik|Königreich|Herzogtum|Grafschaft|Verbandsgemeinde) (?=[A-ZÄÖÜ])"
    r"| (?:am|an der|im|in|ob der) .*|, .*"
)
_LEGAL_FORM = re.compile(r",? (?:GmbH|AG|KG|SE|e\. ?V\.|Aktiengesellschaft|Inc\.?|Ltd\.?)(?!\w).*")
_PART = re.compile(r" / | : |(?<=\w{3})\. (?=[A-ZÄÖÜ])|(?<=^Bibel), ")


class Alias(IntEnum):
    """How an alias comes from a heading, from the most reliable down."""

    LISTED = 0  # a well-known place's name, adjective, abbreviation or English name
    LABEL = 1
    VARIANT = 2
    SHORT = 3  # without a middle name, a legal form, or "Landkreis"
    PART = 4  # a work without its author, or a unit without its body
    SURNAME = 5
    INITIALS = 6
    ROOT = 7  # of a place's regular adjective


class Aliases:
    """Each alias has a row, with the headings that it may mean and how it comes from each."""

    def __init__(self, keys: Array, headings: Ragged, kinds: Array, forenames: Array) -> None:
        self.keys, self.headings, self.kinds, self.forenames = keys, headings, kinds, forenames

    @classmethod
    def open(cls, folder: ArrayFolder, names: Names, is_topic: Array) -> "Aliases":
        """A vocabulary of format 2 has no stored index, and so only its labels and variants."""
        if not folder.exists():
            return cls._of(*_of_names(names, is_topic), np.zeros(0, np.uint64))
        return cls(folder["keys"], folder.ragged("headings"), folder["kinds"], folder["forenames"])

    @classmethod
    def _of(cls, keys: Array, headings: Array, kinds: Array, forenames: Array) -> "Aliases":
        order = np.lexsort((kinds, headings, keys))
        order = order[keys[order] > 0]
        keys, headings, kinds = keys[order], headings[order], kinds[order]
        kept = np.ones(len(keys), bool)
        kept[1:] = (keys[1:] != keys[:-1]) | (headings[1:] != headings[:-1])
        starts = run_starts(keys := keys[kept])
        rows = Ragged(headings[kept].astype(np.int32), np.r_[starts, len(keys)])
        return cls(keys[starts], rows, kinds[kept].astype(np.uint8), forenames)

    def rows(self, keys: Array) -> Array:
        """The row of each key, or -1."""
        return find(self.keys, keys)

    def meanings(self, row: int) -> tuple[Array, Array]:
        """An alias's headings, and the `Alias` kind for each."""
        span = slice(*self.headings.starts[row : row + 2])
        return self.headings.values[span], self.kinds[span]


def root_key(root: str) -> int:
    return key(f"{root}-")


def initials_key(letters: str) -> int:
    """Apart from the word's key, since only a word in capitals may match it."""
    return key(f"{fold(letters)}.")


def write_aliases(
    headings: Iterable[tuple[int, Heading]], names: Names, is_topic: Array, folder: ArrayFolder
) -> None:
    """Store the aliases of all headings but topics, each of which comes with its row."""
    parts, bearers = [_of_names(names, is_topic)], Counter[str]()

    def all_derived() -> Iterator[tuple[str | int, int, Alias]]:
        for row, heading in headings:
            if heading.entity_type == "person":
                bearers[re.split(r"[ ,-]", heading.label.partition(", ")[2])[0]] += 1
            yield from ((text, row, kind) for text, kind in _derived(heading))

    derived = all_derived()
    while chunk := list(islice(derived, 20_000)):
        texts, rows, kinds = zip(*chunk, strict=True)
        keys = _alias_keys(*name_keys(text if isinstance(text, str) else "" for text in texts))
        keys += np.array([0 if isinstance(text, str) else text for text in texts], np.uint64)
        parts.append((keys, np.array(rows, np.int32), np.array(kinds, np.uint8)))
    forenames = [key(fold(n)) for n, count in bearers.items() if count >= FEWEST_BEARERS and n[2:]]
    keys, rows_of_all, kinds_of_all = map(np.concatenate, zip(*parts, strict=True))
    parts.clear()
    aliases = Aliases._of(keys, rows_of_all, kinds_of_all, np.sort(np.array(forenames, np.uint64)))
    folder["keys"], folder["kinds"] = aliases.keys, aliases.kinds
    folder["forenames"] = aliases.forenames
    folder.put_ragged("headings", aliases.headings)


def _of_names(names: Names, is_topic: Array) -> tuple[Array, Array, Array]:
    rows = np.flatnonzero(~is_topic[names.heading])
    keys = _alias_keys(names.keys[rows], names.stems.lengths_of(rows))
    kinds = np.where(names.kind[rows] == Kind.LABEL, Alias.LABEL, Alias.VARIANT)
    return keys, names.heading[rows], kinds.astype(np.uint8)


def _alias_keys(keys: Array, words: Array) -> Array:
    """One word must match letter by letter, and several may be inflected."""
    return np.where(words == 1, keys[:, FORM], keys[:, BASE])


def _derived(heading: Heading) -> Iterator[tuple[str | int, Alias]]:
    """The aliases that are neither label nor variant, each as a text or as its key."""
    name, qualifier = split_qualifier(heading.label)
    if heading.entity_type == "person":
        yield from _of_person(name, heading.variants[:MOST_VARIANTS])
        return
    if others := other_names().get(name):
        yield from ((other, Alias.LISTED) for other in (name, *others))
    if qualifier.isupper() and heading.label.endswith(")"):  # Deutschland (DDR)
        yield qualifier, Alias.SHORT
    if heading.entity_type == "place":
        short = _KIND_OF_PLACE.sub("", name)
        yield short, Alias.SHORT
        if " " not in short:
            yield from ((root_key(root), Alias.ROOT) for root in place_roots(short))
        return
    if len(parts := _PART.split(name)) > 1:
        yield parts[-1], Alias.PART
    if heading.entity_type != "work":
        yield (short := _LEGAL_FORM.sub("", name)), Alias.SHORT
        words = re.findall(r"\w+", short)
        initials = "".join(word[0] for word in words if word[0].isupper())
        if words[1:] and words[-1].isupper() and words[-1][2:] and words[-1][0] == short[0]:
            yield initials_key(words[-1]), Alias.INITIALS
            yield short.removesuffix(words[-1]), Alias.SHORT
        elif 3 <= len(initials) <= 5 and len(parts) == 1 and heading.entity_type != "event":
            yield initials_key(initials), Alias.INITIALS


def _of_person(name: str, variants: Sequence[str]) -> Iterator[tuple[str, Alias]]:
    surname, _, rest = name.partition(", ")
    yield surname, Alias.SURNAME
    forenames = rest.partition(",")[0].split()
    if len(forenames) > 1:
        yield f"{forenames[0]} {surname}", Alias.SHORT
    if "," in rest:  # Elisabeth, Pfalz, Kurfürstin; Jakobus, der Ältere, Apostel
        yield f"{surname} {rest.partition(',')[0]}", Alias.SHORT
        yield f"{rest.rpartition(', ')[2]} {surname}", Alias.SHORT
    for variant in variants:
        surname, _, rest = split_qualifier(variant)[0].partition(", ")
        if len(rest) > 2:
            yield f"{rest.partition(',')[0]} {surname}", Alias.VARIANT

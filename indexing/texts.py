"""The texts of a batch in one table, so that a search takes them all at once."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from indexing.arrays import Array, Ragged
from indexing.text import BREAK, FLAGS, STEM, STOP, Text, chain


@dataclass(frozen=True)
class Texts:
    """A token is known by its row in the table."""

    tokens: Ragged
    title_lengths: Array
    german_shares: Array

    @classmethod
    def of(cls, texts: Sequence[Text]) -> "Texts":
        tables = [text.table for text in texts]
        table = np.concatenate([np.zeros((0, FLAGS + 1), np.uint64), *tables])
        titles = np.array([text.title_length for text in texts], int)
        shares = np.array([text.german_share for text in texts])
        return cls(Ragged(table, np.cumsum([0, *map(len, tables)])), titles, shares)

    def __len__(self) -> int:
        return len(self.tokens)

    @property
    def table(self) -> Array:
        return self.tokens.values

    @property
    def owners(self) -> Array:
        """The text of each token."""
        return self.tokens.owners

    @cached_property
    def flags(self) -> Array:
        return self.table[:, FLAGS].astype(np.uint8)

    @cached_property
    def in_title(self) -> Array:
        return np.asarray(self.tokens.ranks < self.title_lengths[self.owners])

    @cached_property
    def content(self) -> Array:
        """The words that carry meaning."""
        return np.flatnonzero(self.flags & (STOP | BREAK) == 0)

    def count(self, tokens: Array) -> Array:
        """How many of these tokens each text has."""
        return np.bincount(self.owners[tokens], minlength=len(self))

    def titles(self) -> "Texts":
        tokens = Ragged(self.table[self.in_title], np.r_[0, self.title_lengths.cumsum()])
        return Texts(tokens, self.title_lengths, self.german_shares)

    def own_stems(self, tokens: Array) -> Array:
        return own_keys(self.owners[tokens], self.table[tokens, STEM])


def own_keys(owners: Array, keys: Array) -> Array:
    """Keys that are equal only within one text."""
    return chain(owners.astype(np.uint64), keys)

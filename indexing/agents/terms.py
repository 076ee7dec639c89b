"""A record's main terms: what its headings should cover."""

import numpy as np

from indexing.arrays import Array, Ragged, run_starts
from indexing.text import BREAK, CAPITAL, FILLER, NUMBER, STOP
from indexing.texts import Texts

FEWEST, MOST = 6, 14


def complexities(texts: Texts) -> list[float]:
    """From 0 for a single word towards 1 for a long text with many different words."""
    different = texts.count(_distinct(texts, texts.content)[0]).tolist()
    return [round(count / (count + 50), 3) for count in different]


def main_terms(texts: Texts, complexities: list[float]) -> list[list[int]]:
    """For each text the places of the title's words, and of the abstract's most frequent ones."""
    is_telling = texts.flags & (STOP | BREAK | FILLER | NUMBER) == 0
    is_telling[texts.content] |= texts.count(is_telling)[texts.owners[texts.content]] == 0
    tokens, counts = _distinct(texts, np.flatnonzero(is_telling))
    owners, in_title = texts.owners[tokens], texts.in_title[tokens]
    is_german = texts.german_shares[owners] > 0.5
    is_noun = np.where(is_german, texts.flags[tokens] & CAPITAL > 0, counts > 1)
    # A short record has no frequent word, so there every word counts.
    wanted = in_title | is_noun | (texts.count(tokens)[owners] <= MOST)
    order = np.lexsort([key[wanted] for key in (tokens, -counts, ~in_title, owners)])
    tokens = tokens[wanted][order]
    terms = Ragged.grouped(texts.tokens.ranks[tokens], texts.owners[tokens], len(texts))
    return [
        sorted(own[: FEWEST + round((MOST - FEWEST) * complexity)].tolist())
        for own, complexity in zip(terms.rows(), complexities, strict=True)
    ]


def _distinct(texts: Texts, tokens: Array) -> tuple[Array, Array]:
    """Of each text's stems among these tokens, the first token and how many there are."""
    keys = texts.own_stems(tokens)
    order = keys.argsort()
    starts = run_starts(keys[order])
    return np.minimum.reduceat(tokens[order], starts), np.diff(starts, append=len(tokens))

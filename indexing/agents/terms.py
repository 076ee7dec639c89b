"""A record's main terms: what its headings should cover."""

import numpy as np

from indexing.text import BREAK, CAPITAL, FILLER, NUMBER, STOP, Text

FEWEST, MOST = 6, 14


def complexity(text: Text) -> float:
    """From 0 for a single word towards 1 for a long text with many different words."""
    different = len(set(text.stems[text.content()].tolist()))
    return round(different / (different + 50), 3)


def main_terms(text: Text, complexity: float) -> list[int]:
    """The places of the title's words and then of the abstract's most frequent ones."""
    places = np.flatnonzero(text.flags & (STOP | BREAK | FILLER | NUMBER) == 0)
    if not len(places):
        places = text.content()
    _, first, counts = np.unique(text.stems[places], return_index=True, return_counts=True)
    places = places[first]
    in_title = places < text.title_length
    is_noun = text.flags[places] & CAPITAL > 0 if text.german_share > 0.5 else counts > 1
    # A short record has no frequent word, so there every word counts.
    wanted = in_title | is_noun | (len(places) <= MOST)
    order = np.lexsort((places, -counts, ~in_title))
    limit = FEWEST + round((MOST - FEWEST) * complexity)
    return sorted(places[order[wanted[order]][:limit]].tolist())

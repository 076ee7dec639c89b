"""Which kinds of heading a training can speak for."""

import numpy as np

from indexing.arrays import Array
from indexing.vocabulary.headings import Vocabulary

LEAST_SHARE = 0.001
"""Of the headings given. A few strays say nothing about hundreds of thousands of places."""


def ranked_kinds(vocabulary: Vocabulary, frequency: Array) -> Array:
    """True for each heading whose entity type the training records have."""
    given = np.flatnonzero(frequency)
    kinds, places = np.unique(vocabulary.entity_types[given], return_inverse=True)
    shares = np.bincount(places, frequency[given], len(kinds)) / max(frequency.sum(), 1)
    if not len(kinds):  # no training, or one with another vocabulary altogether
        return np.ones(len(vocabulary), bool)
    return np.isin(vocabulary.entity_types, kinds[shares >= LEAST_SHARE])

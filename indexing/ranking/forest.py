"""Boosted trees, as LightGBM has fitted and written them.

They are applied here, to 64 rows with each bit operation. That gives LightGBM's own scores
several times as fast, and spares every command the second that its import takes.
"""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from indexing.analysis.arrays import Array
from indexing.core.errors import ModelError
from indexing.core.messages import message

FEWEST_OF_EACH = 100
"""Right and wrong candidates that a forest needs before its scores count as probabilities."""
_ROWS = 4096
_MISSING_GOES_LEFT, _KNOWS_MISSING = 2, 8


class Forest:
    """A LightGBM model as text, which is parsed when it is first used."""

    def __init__(self, text: str) -> None:
        if "end of parameters" not in text:
            raise ValueError(message("a ranker's file is cut off"))
        self.text = text

    @cached_property
    def _trees(self) -> "_Trees":
        return _Trees(self.text)

    def logits(self, table: Array) -> Array:
        """The raw score of each row of a table of float32."""
        rows, width = table.shape
        if width != self._trees.width:
            raise ModelError(
                message("The model was trained on other features. Repeat `schlagwerk train`.")
            )
        columns = np.zeros((width, rows + -rows % 64), np.float32)
        columns[:, :rows] = table.T
        parts = [self._trees.score(columns[:, n : n + _ROWS]) for n in range(0, rows, _ROWS)]
        return np.concatenate([np.zeros(0), *parts])[:rows]

    def probabilities(self, table: Array) -> Array:
        return np.asarray(expit(self.logits(table)))


def table_of(columns: dict[str, Array]) -> Array:
    """A table with a column for each feature."""
    return np.array(list(columns.values()), np.float32).T


class ForestSize(NamedTuple):
    """The most trees and leaves of a forest, its learning rate, and how cautious its leaves are."""

    trees: int
    leaves: int
    rate: float
    penalty: float = 20
    smallest_leaf: int = 50


def is_one_sided(truth: Array) -> bool:
    """Whether too few candidates are right, or too few wrong, to learn probabilities."""
    return bool(min(truth.sum(), (~truth).sum()) < FEWEST_OF_EACH)


def fit_trees(
    tables: Sequence[Array],
    truth: Array,
    size: ForestSize,
    offsets: Array | None = None,
    weights: Array | None = None,
) -> Forest:
    """Fit a forest on the rows of all tables. It corrects the logits in `offsets`, if any."""
    import lightgbm  # it takes a second

    parameters = {
        "objective": "binary",
        "learning_rate": size.rate,
        # Few records support only a small forest; a large one would be overconfident.
        "num_leaves": int(np.clip(np.sqrt(truth.sum()) / 4, 4, size.leaves)),
        "min_data_in_leaf": size.smallest_leaf,
        "lambda_l2": size.penalty,
        "feature_fraction": 0.5,
        "max_bin": 127,
        "deterministic": True,
        "force_col_wise": True,
        "num_threads": 1,  # its threads stall each other on a busy machine
        "verbosity": -1,
    }
    # LightGBM takes the tables as they are, where joining them would double the memory.
    tables = list(map(np.ascontiguousarray, tables))
    data = lightgbm.Dataset(tables, truth, weight=weights, init_score=offsets)
    trees = int(np.clip(np.sqrt(truth.sum()) * 1.5, 40, size.trees))
    return Forest(lightgbm.train(parameters, data, trees).model_to_string())


class _Level(NamedTuple):
    """The splits at one depth of all trees."""

    places: Array
    """Where each stands among the branches of the level above."""
    conditions: Array
    start: int
    """Where their left and then their right branches begin, among all branches."""


class _Trees:
    """All trees of a forest as arrays, level by level."""

    def __init__(self, text: str) -> None:
        def numbers(name: str) -> list[Array]:
            return [np.array(line.split(), float) for line in re.findall(f"\n{name}=(.*)", text)]

        self.width = int(numbers("max_feature_idx")[0][0]) + 1
        values, features = numbers("leaf_value"), numbers("split_feature")
        self._count, self._depth = len(values), (max(map(len, values)) - 1).bit_length()
        self._values = np.zeros((self._count, 2**self._depth))
        for row, leaves in zip(self._values, values, strict=True):
            row[: len(leaves)] = leaves
        conditions = self._read_conditions(
            *map(np.concatenate, (features, numbers("threshold"), numbers("decision_type")))
        )
        children = [np.concatenate(numbers(f"{side}_child")) for side in ("left", "right")]
        self._read_levels(np.array(list(map(len, features))), np.array(children, int), conditions)

    def _read_conditions(self, features: Array, thresholds: Array, kinds: Array) -> Array:
        """Store each distinct condition once, and return the number of each split's."""
        thresholds = thresholds.clip(max=np.finfo(np.float32).max)
        narrow, kinds = thresholds.astype(np.float32), kinds.astype(int)
        narrow = np.where(narrow > thresholds, np.nextafter(narrow, np.float32(-np.inf)), narrow)
        # A feature that was never missing in training counts as 0 where it is.
        lets_missing = np.where(
            kinds & _KNOWS_MISSING, kinds & _MISSING_GOES_LEFT > 0, thresholds >= 0
        )
        distinct, numbers = np.unique(
            np.c_[features, lets_missing, narrow], axis=0, return_inverse=True
        )
        groups, starts = np.unique(distinct[:, :2].astype(int), axis=0, return_index=True)
        bounds = zip(starts, [*starts[1:], len(distinct)], strict=False)
        self._thresholds = distinct[:, 2:].astype(np.float32)
        self._groups = [(*group, slice(*span)) for group, span in zip(groups, bounds, strict=False)]
        return numbers.ravel()

    def _read_levels(self, sizes: Array, children: Array, conditions: Array) -> None:
        """Group the splits by depth. Branch 0 is reached by no row, and branch 1 by all."""
        first, tree_of = sizes.cumsum() - sizes, np.arange(self._count).repeat(sizes)
        self._leaves = np.zeros((2**self._depth, self._count), int)
        self._levels, self._branches = [], 2
        splits = first[sizes > 0]
        places = np.ones(len(splits), int)
        while len(splits):
            self._levels.append(_Level(places, conditions[splits], self._branches))
            below, trees = children[:, splits].ravel(), np.tile(tree_of[splits], 2)
            branches, is_leaf = self._branches + np.arange(len(below)), below < 0
            self._leaves[~below[is_leaf], trees[is_leaf]] = branches[is_leaf]
            splits, places = (first[trees] + below)[~is_leaf], branches[~is_leaf]
            self._branches += len(below)

    def score(self, columns: Array) -> Array:
        leaves = self._reach(self._outcomes(columns)).take(self._leaves, axis=0)
        numbers = np.zeros((self._count, columns.shape[1]), np.uint8)
        while len(leaves) > 1:  # each halving gives one bit of the number of a row's leaf
            lower, upper = leaves[: len(leaves) // 2], leaves[len(leaves) // 2 :]
            numbers += numbers
            numbers += np.unpackbits(np.bitwise_or.reduce(upper).view(np.uint8), axis=1)
            leaves = np.bitwise_or(lower, upper, out=lower)
        total = np.zeros(columns.shape[1])
        for values, leaf in zip(self._values, numbers, strict=True):
            total += values.take(leaf)
        return total

    def _outcomes(self, columns: Array) -> Array:
        """For each condition, a bit for each row that goes left."""
        outcomes = np.empty((len(self._thresholds), columns.shape[1] // 8), np.uint8)
        with np.errstate():  # it restores the size at its end
            np.setbufsize(64)  # NumPy would fill a larger buffer with copies of each threshold
            for feature, lets_missing, span in self._groups:
                if lets_missing:
                    outcomes[span] = ~np.packbits(columns[feature] > self._thresholds[span], axis=1)
                else:
                    outcomes[span] = np.packbits(columns[feature] <= self._thresholds[span], axis=1)
        return outcomes.view(np.uint64)

    def _reach(self, outcomes: Array) -> Array:
        """For each branch, a bit for each row that takes it."""
        reach = np.empty((self._branches, outcomes.shape[1]), np.uint64)
        reach[0], reach[1] = 0, ~np.uint64(0)
        for places, conditions, start in self._levels:
            size, here = len(places), reach.take(places, axis=0)
            left, right = reach[start : start + size], reach[start + size : start + 2 * size]
            np.bitwise_and(here, outcomes.take(conditions, axis=0), out=left)
            np.bitwise_xor(here, left, out=right)
        return reach

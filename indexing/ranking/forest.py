"""Boosted trees that score the rows of one table for each record."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from indexing.arrays import Array

if TYPE_CHECKING:
    import lightgbm


class Forest:
    def __init__(self, text: str) -> None:
        if "end of parameters" not in text:  # LightGBM aborts the process on a cut-off model
            raise ValueError("a ranker's file is cut off")
        self.text = text

    @cached_property
    def _booster(self) -> "lightgbm.Booster":
        import lightgbm  # takes a second, which a process that only waits for workers can save

        return lightgbm.Booster(model_str=self.text)

    def logits(self, tables: Sequence[Array]) -> list[Array]:
        sizes = [len(table) for table in tables]
        if not sum(sizes):
            return [np.zeros(0) for _ in tables]
        logits = self._booster.predict(np.concatenate(tables), raw_score=True, num_threads=1)
        return np.split(np.asarray(logits), np.cumsum(sizes)[:-1])


def table_of(columns: dict[str, Array | float], rows: int) -> Array:
    """Features side by side. A single number holds for all rows."""
    table = np.empty((len(columns), rows), np.float32)
    for place, column in enumerate(columns.values()):
        table[place] = column
    return table.T

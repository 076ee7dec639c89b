"""Boosted trees that score the rows of one table for each record."""

from collections.abc import Sequence

import numpy as np

from indexing.arrays import Array


class Forest:
    def __init__(self, text: str) -> None:
        import lightgbm  # takes a second, which an untrained model need not wait for

        if "end of parameters" not in text:  # LightGBM aborts the process on a cut-off model
            raise ValueError("a ranker's file is cut off")
        self.text = text
        self._booster = lightgbm.Booster(model_str=text)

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

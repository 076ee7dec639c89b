"""Each fast operation beside the plain one that it stands for."""

import importlib.util

import lightgbm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import _sparsetools

from indexing.analysis import arrays
from indexing.analysis.arrays import Matrix, best, find_many, order_within, weighted_sum
from indexing.core.errors import ModelError
from indexing.ranking.forest import Forest

seeds = st.integers(0, 1000)


@given(st.lists(st.integers(0, 20), max_size=300), st.integers(1, 8))
def test_best_is_a_stable_sort(scores, count):
    expected = sorted(range(len(scores)), key=lambda place: -scores[place])[:count]
    assert best(np.array(scores, float), count).tolist() == expected


@given(st.sets(st.integers(0, 20)).map(sorted), st.lists(st.integers(0, 20)))
def test_find_many_gives_each_keys_place(known, keys):
    expected = [known.index(key) if key in known else -1 for key in keys]
    assert find_many(np.array(known, int), np.array(keys, int)).tolist() == expected


@given(st.lists(st.tuples(st.integers(0, 3), st.floats(width=32, allow_nan=False))))
def test_order_within_is_a_stable_sort(pairs):
    owners, scores = np.array(sorted(pairs, key=lambda pair: pair[0])).reshape(-1, 2).T
    assert (
        order_within(owners.astype(int), scores).tolist() == np.lexsort((-scores, owners)).tolist()
    )


@given(seeds, st.sets(st.integers(0, 9)))
def test_a_weighted_sum_is_a_product(seed, rows):
    random, rows = np.random.default_rng(seed), np.array(sorted(rows), int)
    dense = (random.integers(0, 9, (10, 7)) * (random.random((10, 7)) < 0.3)).astype(np.float32)
    weights = random.integers(1, 9, len(rows))
    assert weighted_sum(Matrix(dense), rows, weights).tolist() == (weights @ dense[rows]).tolist()


@pytest.mark.parametrize("count", [0, 1, 200])
def test_a_weighted_sum_is_the_same_without_scipys_private_loop(count, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(_sparsetools, "csc_matvec")
        fallback = importlib.util.module_from_spec(arrays.__spec__)
        arrays.__spec__.loader.exec_module(fallback)
    assert fallback.csc_matvec is None
    random = np.random.default_rng(count)
    matrix = Matrix(random.random((300, 50), np.float32) * (random.random((300, 50)) < 0.3))
    rows, weights = np.sort(random.permutation(300)[:count]), random.standard_normal(count)
    sums = fallback.weighted_sum(matrix, rows, weights)
    assert sums.tobytes() == weighted_sum(matrix, rows, weights).tobytes()


@pytest.mark.parametrize("size", [0, 3, 100])
def test_the_nearest_rows_are_those_of_the_whole_product(size, monkeypatch):
    monkeypatch.setattr(arrays, "_BLOCK", 8)
    random = np.random.default_rng(size)
    queries, table = (random.integers(-2, 3, (n, 4)).astype(np.int8) for n in (6, 2 * size))
    rows = np.arange(0, len(table), 2)
    found, _ = arrays.nearest_rows(queries, table, rows, 5)
    expected = [rows[best(scores, 5, floor=1)].tolist() for scores in queries @ table[rows].T]
    assert [row.tolist() for row in found.rows()] == expected


@pytest.mark.parametrize(("leaves", "fewest"), [(2, 5), (48, 5), (8, 5000)])
def test_a_forest_scores_as_lightgbm_does(leaves, fewest):
    random = np.random.default_rng(leaves)
    table = random.standard_normal((5000, 5)).astype(np.float32)
    table[:, 4] = table[:, 4].round()
    truth = table.sum(axis=1) + random.standard_normal(5000) > 0
    table[:, :2][(random.random((5000, 2)) < 0.3) & truth[:, None]] = np.nan
    shape = {"num_leaves": leaves, "min_data_in_leaf": fewest, "feature_pre_filter": False}
    parameters = shape | {"objective": "binary", "num_threads": 1, "verbosity": -1}
    booster = lightgbm.train(parameters, lightgbm.Dataset(table, truth), 20)
    table[random.random(table.shape) < 0.1] = np.nan  # also where training had none missing
    forest = Forest(booster.model_to_string())
    assert forest.logits(table).tolist() == booster.predict(table, raw_score=True).tolist()
    assert forest.logits(table[:0]).tolist() == []
    with pytest.raises(ModelError, match="trained on other features"):
        forest.logits(table[:, 1:])

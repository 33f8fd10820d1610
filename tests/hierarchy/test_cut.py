"""The cuts that choose their own level."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score

import fastclust as fc

from ..naive.dendrogram import matrices, members

METHODS = ["single", "complete", "average", "weighted", "ward", "centroid", "median"]


def grid_of_blobs(k, size, seed=0):
    rng, truth = np.random.default_rng(seed), np.arange(k * size) % k
    centers = 20 * np.column_stack(np.divmod(np.arange(k), np.ceil(np.sqrt(k)))) + rng.uniform(-2, 2, (k, 2))
    return centers[truth] + rng.normal(size=(k * size, 2)), truth


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ([0, 1, 10, 11, 21, 22], [0, 0, 1, 1, 2, 2]),
        ([0, 1, 10], [0, 0, 1]),
        ([0, 1, 2, 50, 51, 52, -200, 300], [0, 0, 0, 1, 1, 1, 2, 3]),
        ([0, 5, 6] * 40, [0, 1, 2] * 40),
        ([0, 1, 2, 3], [0, 0, 0, 0]),
        ([0, 1], [0, 0]),
        ([7] * 20, [0] * 20),
    ],
)
@pytest.mark.parametrize("scale", [1, 2.0**-1000, 2.0**1000])
def test_small_cases(values, expected, scale):
    tree = fc.agglomerate(values)
    tree.heights[:] *= scale
    assert tree.cut().tolist() == expected


@given(matrices(), st.integers(1, 12), st.sampled_from([None, 0.25, 100]))
def test_max_size_gives_the_largest_branches_within_it(matrix, max_size, height):
    tree = fc.Dendrogram(matrix)
    labels, low = tree.cut(max_size=max_size, height=height), tree.cut(height=height or np.inf)
    fitting = [rows for rows in members(matrix) if len(rows) <= max_size and np.ptp(low[rows]) == 0]
    for row, label in enumerate(labels):
        largest = max((rows for rows in fitting if row in rows), key=len)
        assert np.flatnonzero(labels == label).tolist() == sorted(largest)


def test_max_size_with_other_arguments():
    tree = fc.agglomerate([0, 1, 3, 20, 21, 50])
    assert tree.cut(min_size=2, max_size=2).tolist() == [0, 0, -1, 1, 1, -1]
    assert not tree.cut(max_size=10**30).any()
    with pytest.raises(ValueError, match="give k or max_size, not both"):
        tree.cut(2, max_size=3)
    with pytest.raises(ValueError, match="max_size must be at least 3"):
        tree.cut(min_size=3, max_size=2)


def test_min_size_marks_the_outliers():
    assert fc.agglomerate([0, 1, 10, 11, 21]).cut(min_size=2).tolist() == [0, 0, 1, 1, -1]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("k", "size"), [(3, 100), (15, 40), (150, 8)])
def test_blobs_are_found_in_spite_of_outliers_and_copies(method, k, size):
    X, truth = grid_of_blobs(k, size)
    X = np.vstack([X, X[:50], X[50:99] + 1e-9, [[1e4, 0], [0, -1e5], [-3e3, 3e3]]])
    assert adjusted_rand_score(truth, fc.agglomerate(X, method).cut()[: len(truth)]) > 0.99


def test_single_linkage_finds_rings_in_noise():
    X, truth = datasets.make_circles(1000, noise=0.02, factor=0.4, random_state=0)
    X = np.vstack([X, np.random.default_rng(0).uniform(-3, 3, (40, 2))])
    assert adjusted_rand_score(truth, fc.agglomerate(X).cut()[:1000]) == 1


def test_real_data_gives_its_classes():
    wine, kinds = datasets.load_wine(return_X_y=True)
    digits, numbers = datasets.load_digits(return_X_y=True)
    for method, least in ("ward", 0.7), ("average", 0.6):
        assert adjusted_rand_score(kinds, fc.agglomerate(wine / wine.std(axis=0), method).cut()) > 0.75
        assert adjusted_rand_score(numbers, fc.agglomerate(digits, method).cut()) > least
    assert not fc.agglomerate(digits).cut().any()


@pytest.mark.parametrize("method", ["single", "average", "ward"])
@pytest.mark.parametrize(("metric", "d"), [("euclidean", 3), ("euclidean", 6), ("manhattan", 5)])
def test_the_lowest_merges_of_rounded_data_do_not_lead(method, metric, d):
    X = np.random.default_rng(0).normal(0, 0.2, (700, d)).round(1).repeat(3, axis=0)
    assert fc.agglomerate(X, method, None if method == "ward" else metric).cut().max() < 70

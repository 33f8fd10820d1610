import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import fastclust as fc

from ..naive.dendrogram import chain_matrix, matrices, stable_clusters


def rounded_blobs(n, seed=0):
    rng = np.random.default_rng(seed)
    return (rng.normal(0, 2, (n, 2)) + 9 * rng.integers(3, size=(n, 2))).round()


@given(matrices(most=60), st.integers(2, 6))
def test_stable_clusters_follow_the_definition_under_ties_and_inversions(matrix, min_size):
    assert_array_equal(fc.Dendrogram(matrix).stable_clusters(min_size), stable_clusters(matrix, min_size))


@pytest.mark.parametrize("min_size", [2, 5, 20])
def test_rounded_rows_at_any_scale(min_size):
    tree = fc.agglomerate(rounded_blobs(400))
    labels = tree.stable_clusters(min_size)
    assert labels.max() > 1
    assert_array_equal(labels, stable_clusters(tree.matrix, min_size))
    tree.heights[:] *= 2.0**-1030
    assert_array_equal(tree.stable_clusters(min_size), labels)


@pytest.mark.parametrize("method", ["single", "average", "ward"])
@pytest.mark.parametrize("min_size", [3, 8, 30])
def test_weights_count_as_repeated_rows(method, min_size):
    rng = np.random.default_rng(0)
    X, weights = rounded_blobs(150) + rng.random((150, 2)), rng.integers(1, 9, 150)
    labels = fc.agglomerate(X, method, weights=weights).stable_clusters(min_size)
    repeated = fc.agglomerate(X.repeat(weights, axis=0), method).stable_clusters(min_size)
    assert_array_equal(labels.repeat(weights), repeated)
    assert_array_equal(fc.agglomerate(X, method, weights=weights / 8).stable_clusters(min_size / 8), labels)


@pytest.mark.parametrize("n", [100, 3000])
@pytest.mark.parametrize(("min_samples", "min_size"), [(5, 7), (8, 4), (3, 3)])
def test_under_density_equal_rows_act_as_one_row_with_a_weight(n, min_samples, min_size, tmp_path):
    X = rounded_blobs(n) + np.random.default_rng(0).integers(2, size=(n, 2)) / 2 * (n > 100)
    _, firsts, places, counts = np.unique(X, True, True, True, axis=0)
    order = firsts.argsort()
    fc.agglomerate(X[firsts[order]], min_samples=min_samples, weights=counts[order]).save(tmp_path / "tree")
    labels = fc.load(tmp_path / "tree").stable_clusters(min_size)[order.argsort()][places.ravel()]
    assert labels.max() > 0
    assert_array_equal(fc.agglomerate(X, min_samples=min_samples).stable_clusters(min_size), labels)


def test_a_tree_keeps_its_weights(tmp_path):
    weights = np.array([5.0, 1, 4, 1])
    tree = fc.agglomerate([0, 10, 11, 40], weights=weights)
    weights[:] = 1
    tree.save(tmp_path / "tree")
    copies = fc.load(tmp_path / "tree"), pickle.loads(pickle.dumps(tree)), fc.Dendrogram(tree)
    for other in tree, tree.reorder([0, 10, 11, 40]), *copies:
        assert other.stable_clusters(5).tolist() == [0, 1, 1, -1]


def test_trees_that_never_split_are_noise():
    for tree in fc.agglomerate([1]), fc.agglomerate([1] * 9), fc.Dendrogram(chain_matrix(200_000)):
        assert set(tree.stable_clusters(2)) == {-1}


def test_refusals():
    with pytest.raises(ValueError, match="min_size must be at least 2"):
        fc.agglomerate([0, 1]).stable_clusters(1)
    with pytest.raises(ValueError, match="weights must have shape"):
        fc.Dendrogram(chain_matrix(3), weights=[1, 2])
    with pytest.raises(ValueError, match="weights must be above 0"):
        fc.Dendrogram(chain_matrix(3), list("abc"), weights=[1, 0, 2])
    with pytest.raises(ValueError, match="core_distances must be 3"):
        fc.Dendrogram(chain_matrix(3), core_distances=[1, np.nan, 2])

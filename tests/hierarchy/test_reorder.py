import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

import fastclust as fc

from ..naive.dendrogram import (
    matrices,
    path_length,
    random_matrix,
    shortest_path_by_search,
    shortest_path_by_tables,
)


def test_a_case_that_scipy_leaves_longer():
    X = np.array([[5, 8], [4, 9], [4, 6], [9, 7]])
    order = fc.agglomerate(X, "average").reorder(X).leaves()
    assert path_length(squareform(pdist(X)), order) == pytest.approx(8.5373, abs=1e-4)


@given(matrices(most=9), st.integers(0, 2**32), st.sampled_from([2, 1000]))
def test_no_order_of_the_tree_is_shorter(matrix, seed, values):
    n = len(matrix) + 1
    distances = np.random.default_rng(seed).integers(values, size=n * (n - 1) // 2).astype(float)
    order = fc.Dendrogram(matrix).reorder(distances, "precomputed").leaves()
    square = squareform(distances)
    assert path_length(square, order) == shortest_path_by_search(matrix, square)


@pytest.mark.parametrize(("method", "n"), [("ward", 900), ("single", 150), ("average", 333)])
def test_large_trees_reach_the_optimum_and_keep_their_merges(method, n):
    X = np.random.default_rng(0).random((n, 3))
    tree = fc.Dendrogram(hierarchy.linkage(X, method), names=range(1, n + 1))
    before = tree.matrix.copy()
    ordered = tree.reorder(X, "manhattan", threads=3)
    square = squareform(pdist(X, "cityblock"))
    assert path_length(square, ordered.leaves()) == pytest.approx(shortest_path_by_tables(before, square))
    assert_array_equal(np.sort(ordered.matrix[:, :2]), before[:, :2])
    assert_array_equal(ordered.matrix[:, 2:], before[:, 2:])
    assert_array_equal(tree.matrix, before)
    assert ordered.names == tree.names


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_a_frame_is_matched_to_the_leaves_by_name(metric):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.random((30, 2)), [f"row {i}" for i in rng.permutation(30)])
    tree, other = fc.agglomerate(frame, "ward"), frame.sort_index()
    if metric == "precomputed":
        other = pd.DataFrame(squareform(pdist(other)), other.index, other.index)
    assert_array_equal(tree.reorder(other, metric).matrix, tree.reorder(frame.to_numpy()).matrix)
    with pytest.raises(ValueError, match=r"they lack ..row 3"):
        tree.reorder(frame.rename({"row 3": "other"}))


def test_repeated_names_go_by_position_only_in_the_same_order():
    frame = pd.DataFrame({"x": [0, 5, 1]}, list("aba"))
    tree = fc.agglomerate(frame)
    assert tree.reorder(frame).leaves().tolist() in ([1, 2, 0], [0, 2, 1])
    with pytest.raises(ValueError, match="names repeat"):
        tree.reorder(frame.sort_index())


def test_paths_longer_than_the_largest_float():
    rng = np.random.default_rng(0)
    tree, distances = fc.Dendrogram(random_matrix(40, rng)), rng.random(40 * 39 // 2)
    huge = tree.reorder(distances * 2.0**1023, "precomputed")
    assert_array_equal(huge.leaves(), tree.reorder(distances, "precomputed").leaves())


def test_progress_rises_to_its_total():
    X, calls = np.random.default_rng(0).random((300, 2)), []
    fc.agglomerate(X, "ward").reorder(X, progress=lambda done, total: calls.append(done / total))
    assert len(calls) > 2
    assert calls == sorted(calls)
    assert calls[-1] == 1

import copy
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal, assert_equal
from scipy.cluster import hierarchy

import fastclust as fc

from ..naive.dendrogram import chain_matrix, labels_after, matrices, members, random_matrix

VALID = [[0, 1, 1, 2], [2, 3, 2, 2], [4, 5, 3, 4]]


def single(*values):
    return fc.agglomerate(np.array(values, float))


def test_cut_gives_exactly_k_under_an_inversion():
    tree = fc.agglomerate([[0, 0], [2, 0], [1, 1.8]], "centroid")
    assert tree.heights[1] < tree.heights[0]
    assert tree.cut(2).tolist() == [0, 0, 1]
    assert tree.cut(height=1.9).tolist() == [0, 1, 2]


def test_cut_gives_exactly_k_under_ties():
    tree = single(0, 1, 2, 3)
    assert [len(set(tree.cut(k))) for k in (1, 2, 3, 4)] == [1, 2, 3, 4]


def test_cut_at_a_height_includes_merges_at_it():
    assert single(0, 1, 3, 7).cut(height=2).tolist() == [0, 0, 0, 1]
    assert single(0, 1, 3, 7).cut(height=np.inf).tolist() == [0, 0, 0, 0]


@given(matrices(), st.integers(1, 6), st.integers(1, 5))
def test_cut_undoes_merges_until_k_clusters_are_large_enough(matrix, k, min_size):
    matrix[:, 2].sort()
    cuts = (labels_after(matrix, merges, min_size) for merges in range(len(matrix), -1, -1))
    expected = next((labels for labels in cuts if labels.max() + 1 == k), None)
    if expected is None:
        with pytest.raises(ValueError, match=f"k is {k}, but"):
            fc.Dendrogram(matrix).cut(k, min_size=min_size)
    else:
        assert_array_equal(fc.Dendrogram(matrix).cut(k, min_size=min_size), expected)


@given(matrices())
def test_methods_agree_with_scipy(matrix):
    tree = fc.Dendrogram(matrix)
    assert_array_equal(tree.leaves(), hierarchy.leaves_list(matrix))
    assert_array_equal(tree.cophenetic(), hierarchy.cophenet(matrix))
    for height in set(tree.heights):
        expected = pd.factorize(hierarchy.fcluster(matrix, height, "distance"))[0]
        assert_array_equal(tree.cut(height=height), expected)


@given(matrices())
def test_each_cut_is_k_subtrees_in_any_order_of_heights(matrix):
    subtrees = set(map(frozenset, members(matrix)))
    for k in range(1, len(matrix) + 2):
        labels = fc.Dendrogram(matrix).cut(k)
        assert labels.max() == k - 1
        assert {frozenset(np.flatnonzero(labels == label)) for label in range(k)} <= subtrees


def test_cophenetic_on_many_threads():
    matrix = random_matrix(1500, np.random.default_rng(0))
    assert_array_equal(fc.Dendrogram(matrix).cophenetic(threads=3), hierarchy.cophenet(matrix))


def test_scipy_takes_the_tree_itself():
    tree = fc.Dendrogram(VALID)
    assert np.asarray(tree) is tree.matrix
    assert not np.shares_memory(np.array(tree), tree.matrix)
    assert hierarchy.is_valid_linkage(tree)
    assert hierarchy.dendrogram(tree, no_plot=True)["leaves"] == tree.leaves().tolist()


def test_one_leaf():
    tree = fc.agglomerate([[1.0, 2.0]])
    assert tree.matrix.shape == (0, 4)
    assert tree.cut().tolist() == tree.cut(1).tolist() == tree.cut(height=0).tolist() == [0]
    assert tree.reorder([[1.0, 2.0]]).leaves().tolist() == [0]
    assert tree.cophenetic().shape == (0,)
    assert tree.to_newick() == "0;"
    assert repr(tree) == "Dendrogram(1 leaf)"


def test_a_million_leaves_in_a_chain():
    n = 1_000_000
    tree = fc.Dendrogram(chain_matrix(n))
    assert_array_equal(tree.leaves(), np.arange(n))
    assert np.bincount(tree.cut(3)).tolist() == [n - 2, 1, 1]
    assert np.count_nonzero(tree.cut(height=9, min_size=2) == 0) == 10
    with pytest.raises(MemoryError, match="cophenetic of 1000000 leaves needs 4e"):
        tree.cophenetic()
    with pytest.raises(MemoryError, match="optimal order of 1000000 leaves"):
        tree.reorder(np.arange(n))


def test_names_come_from_a_pandas_index_and_survive_copies():
    tree = fc.agglomerate(pd.DataFrame({"x": [0, 1, 3]}, index=list("abc")))
    for other in tree, pickle.loads(pickle.dumps(tree)), copy.deepcopy(tree), fc.Dendrogram(tree):
        assert other.names == ["a", "b", "c"]
        assert_array_equal(other.matrix, tree.matrix)


def test_the_tree_shares_nothing_with_its_caller():
    matrix = np.array(VALID, float)
    tree = fc.Dendrogram(matrix)
    matrix[:] = tree.leaves()[:] = 99
    assert tree.matrix.tolist() == VALID
    assert tree.leaves().tolist() == [0, 1, 2, 3]


def test_each_method_follows_a_matrix_or_names_changed_later():
    def results(tree):
        return [tree.cut(height=2), tree.cut(), tree.leaves(), tree.cophenetic(), tree.to_newick()]

    tree = single(0, 1, 3, 7)
    for change in [
        lambda: tree.heights.__imul__(10),
        lambda: tree.matrix.__setitem__((0, slice(2)), (1, 0)),
        lambda: setattr(tree, "matrix", np.array(VALID)),
        lambda: setattr(tree, "names", tuple("abcd")),
        lambda: tree.names.reverse(),
    ]:
        before = results(tree)
        change()
        assert results(tree)[-1] != before[-1]
        assert_equal(results(tree), results(fc.Dendrogram(tree.matrix, tree.names)))
        assert_equal(results(tree), results(pickle.loads(pickle.dumps(tree))))
    assert tree.reorder(np.arange(4)).names == list("dcba")


def test_a_matrix_spoilt_later_is_refused():
    tree = single(0, 1, 3)
    tree.leaves()
    tree.matrix[0, 0] = 1e9
    with pytest.raises(ValueError, match="does not exist"):
        tree.leaves()


@pytest.mark.parametrize(
    ("column", "value", "fault"),
    [
        *[(0, value, "does not exist") for value in (-1, 5, 6, 2.5, np.nan, np.inf, 1e300)],
        (0, 0, "already joined"),
        (1, 2, "already joined"),
        *[(2, value, "height") for value in (-1e-9, np.nan, np.inf)],
        *[(3, value, "size") for value in (0, 3, np.nan, np.inf, -np.inf)],
    ],
)
def test_a_malformed_matrix_is_refused_with_its_row(column, value, fault):
    matrix = np.array(VALID, float)
    matrix[1, column] = value
    with pytest.raises(ValueError, match=f"row 1 of the linkage matrix.*{fault}"):
        fc.Dendrogram(matrix)


@given(matrices(), st.data())
def test_damage_is_refused_or_leaves_a_valid_tree(matrix, data):
    for _ in range(2):
        matrix.flat[data.draw(st.integers(0, matrix.size - 1))] = data.draw(st.integers(-1, 60) | st.floats())
    try:
        tree = fc.Dendrogram(matrix)
    except ValueError as error:
        assert "of the linkage matrix" in str(error)
    else:
        assert hierarchy.is_valid_linkage(matrix)
        assert sorted(tree.leaves()) == list(range(len(matrix) + 1))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: fc.Dendrogram([0, 1, 1, 2]), ValueError, "shape"),
        (lambda: fc.Dendrogram([[0, 1, 1]]), ValueError, "shape"),
        (lambda: fc.Dendrogram([[0, 1, 1, 2], [2]]), ValueError, "four numbers"),
        (lambda: fc.Dendrogram([list("0112")]), TypeError, "real numbers"),
        (lambda: fc.Dendrogram(np.ma.masked_equal(VALID, 3)), TypeError, "missing"),
        (lambda: fc.Dendrogram(VALID, names=["a"]), ValueError, "names has 1 entry"),
        (lambda: fc.Dendrogram(VALID, names="abcd"), TypeError, "names"),
        (lambda: fc.Dendrogram(VALID).cut(0), ValueError, "k must be at least 1"),
        (lambda: fc.Dendrogram(VALID).cut(5), ValueError, "only 4 leaves"),
        (lambda: fc.Dendrogram(VALID).cut(1.5), TypeError, "k must be an integer"),
        (lambda: fc.Dendrogram(VALID).cut(2, height=1), ValueError, "not both"),
        (lambda: fc.Dendrogram(VALID).cut(height=np.nan), ValueError, "height"),
        (lambda: fc.Dendrogram(VALID).cut(2, min_size=0), ValueError, "min_size"),
        (lambda: fc.Dendrogram(VALID).cut(3, min_size=2), ValueError, "more than 2 clusters"),
        (lambda: fc.Dendrogram(VALID).reorder([1, 2, 3]), ValueError, "3 rows, but the tree has 4"),
    ],
)
def test_refusals(call, error, message):
    with pytest.raises(error, match=message):
        call()

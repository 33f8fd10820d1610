import numpy as np
import pytest

from fastclust._core.threads import ThreadPool
from fastclust._input.forms import as_rows
from fastclust._kernels.rows.flags import flagged
from fastclust._neighbors.kdtree import build_kdtree

rng = np.random.default_rng(0)
TABLES = {
    "one row": np.ones((1, 3)),
    "normal": rng.normal(size=(30_000, 3)),
    "pixels": rng.integers(0, 4, (30_000, 2), np.uint8),
    "many columns": rng.normal(size=(9000, 20)).astype(np.float32),
    "equal rows but one": np.insert(np.zeros((20_000, 2)), 1, [0, 5e-324], axis=0),
    "growing gaps": rng.permutation(1.01 ** np.arange(20_000))[:, None],
}


def build(X, leaf_size, threads):
    with ThreadPool(threads) as pool:
        return build_kdtree(as_rows(X).reader(), len(X), leaf_size, pool)


@pytest.mark.parametrize("name", TABLES)
def test_nodes_divide_the_rows_and_boxes_are_tight(name):
    X = TABLES[name]
    tree = build(X, 32, 2)
    assert np.array_equal(np.sort(tree.order), np.arange(len(X)))
    ordered = X[tree.order]
    depths = {-1: 0}
    for node, (start, stop, right, parent) in enumerate(tree.nodes.tolist()):
        depths[node] = depths[parent] + 1
        assert np.array_equal(tree.boxes[node], [ordered[start:stop].min(0), ordered[start:stop].max(0)])
        if right:
            assert tree.nodes[node + 1, [0, 3]].tolist() == [start, node]
            assert tree.nodes[right, [0, 1, 3]].tolist() == [tree.nodes[node + 1, 1], stop, node]
        else:
            assert stop - start <= 32
    assert max(depths.values()) <= 96
    assert np.array_equal(tree.leaves, np.flatnonzero(tree.nodes[:, 2] == 0))


def test_tree_is_the_same_on_any_number_of_threads():
    X = rng.standard_cauchy((300_000, 2))
    alone, together = build(X, 16, 1), build(X, 16, 3)
    assert np.array_equal(alone.order, together.order)
    assert np.array_equal(alone.nodes, together.nodes)


@pytest.mark.parametrize(("n", "share"), [(1, 0), (1, 1), (300_001, 0), (300_001, 1e-5), (300_001, 0.5)])
def test_flagged_places_are_those_that_numpy_finds(n, share):
    flags = (np.random.default_rng(0).random(n) < share) * np.uint8(128)
    with ThreadPool(3) as pool:
        pool.expect(1e9)
        assert flagged(flags, pool).tolist() == np.flatnonzero(flags).tolist()

"""The bound that manhattan_bounds.pyx derives, and the searches that it filters."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy

import fastclust as fc
from fastclust._core import routes
from fastclust._core.progress import silent
from fastclust._core.threads import SERIAL
from fastclust._kernels.neighbors.manhattan_bounds import ManhattanBounds
from fastclust._kernels.neighbors.points import RowPoints
from fastclust._metrics import as_space

from ..hierarchy.tables import blobs, grid
from ..naive.linkage import replay
from .test_search import KINDS, check


def bounds_and_truths(X, lows, span):
    space, items = as_space(X, "cityblock", {}), np.arange(len(X))
    bounds = ManhattanBounds(RowPoints(space.readers, space.shape), lows, span, SERIAL, silent)
    return bounds.block(items, items), space.source.block(items, items)


@pytest.mark.parametrize("d", [1, 64, 150])
@pytest.mark.parametrize("kind", KINDS)
def test_no_bound_is_above_its_distance(kind, d):
    X = KINDS[kind](201, d)
    for span in 0, 1, 1023, np.ptp(X):
        bounds, truths = bounds_and_truths(X, X.min(axis=0), span)
        assert ((bounds >= 0) & (bounds <= truths)).all()


@pytest.mark.parametrize("offset", [0, 1e9])
def test_a_bound_is_within_a_step_for_each_column(offset):
    X = np.random.default_rng(0).random((201, 150)) ** 0.01 + offset  # so that the sums near their limit
    bounds, truths = bounds_and_truths(X, np.full(150, float(offset)), 1)
    assert (bounds > truths - 150 * 1.01 / 1023).all()
    assert (bounds <= truths).all()


@pytest.mark.parametrize("kind", KINDS)
def test_neighbours_and_trees_are_exact(kind):
    X = KINDS[kind](300, 30)
    distances = fc.pdist(X, "cityblock")
    with routes.forced("manhattan_filter", "int16"):
        check(X, 5, "cityblock")
        found = fc.mst(X, "cityblock", min_samples=3)
        replay(fc.linkage(X, "average", "cityblock", max_memory=300 * 1500), distances, "average")
    for ours, expected in zip(found, fc.mst(distances, "precomputed", min_samples=3), strict=True):
        assert_array_equal(ours, expected)


def test_the_probe_takes_the_filter_unless_distances_tie():
    X = blobs(2100, 24, gap=1)
    with routes.switched_off("manhattan_filter", "int16"):  # fails unless it was taken
        expected = fc.linkage(X, "single", "cityblock")
    assert_array_equal(fc.linkage(X, "single", "cityblock"), expected)
    found = fc.linkage(X, "average", "cityblock", max_memory=1e7)
    assert_allclose(found, hierarchy.linkage(X, "average", "cityblock"), rtol=1e-10)
    with pytest.raises(LookupError), routes.switched_off("manhattan_filter", "int16"):
        fc.neighbors(grid(2100, 24), 10, metric="cityblock")

"""The bound that pair_filter.pyx derives."""

from contextlib import nullcontext

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.spatial import KDTree

import fastclust as fc
from fastclust._core import routes
from fastclust._core.progress import silent
from fastclust._core.threads import SERIAL
from fastclust._kernels.filters.filter_int import HAS_INT8
from fastclust._kernels.neighbors.knn_tiles import ExactComparer
from fastclust._metrics import as_space
from fastclust._neighbors.comparison import Comparison
from fastclust._neighbors.tiles import TileSearch, filterable

from ..hierarchy.tables import TIED, UNTIED, blobs

N = 130
KINDS = UNTIED | TIED | {"near copies": lambda n, d: blobs(2, d)[np.arange(n) % 2] + 1e-5 * blobs(n, d)}
LOOSEST = {"axes": 1e-2, "int8": 1e-2, "int16": 1e-2, "differences": 1e-4}
FILTERS = [*LOOSEST][0 if HAS_INT8 else 2 :]


def bounds_and_truths(X, metric, name, width):
    space, items = as_space(X, metric, {}), np.arange(N)
    search = TileSearch(space.source, width, SERIAL, filterable(space))
    comparison = Comparison(search.lists, items, search.lists.rank, SERIAL)
    search.filters.get("int8" if name == "axes" else name).allow_measuring()
    with routes.forced("pair_scan", "axes") if name == "axes" and X.shape[1] >= 64 else nullcontext():
        filter = search.filters.for_search("int8" if name == "axes" else name, items, comparison, silent)
    comparison.run(filter, items)
    return search.lists, space.source.block(items, items)


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("kind", KINDS)
def test_no_key_is_above_its_distance_and_no_nearer_item_is_left_out(kind, name):
    for metric, d, width in ("euclidean", 3, N - 1), ("sqeuclidean", 130, 5), ("cosine", 70, 5):
        lists, truths = bounds_and_truths(KINDS[kind](N, d) + (metric == "cosine"), metric, name, width)
        listed = np.take_along_axis(truths, lists.items, axis=1)
        assert ((lists.keys < listed) | (lists.keys == 0)).all()
        np.put_along_axis(truths, np.column_stack([lists.items, np.arange(N)]), np.inf, axis=1)
        assert (truths.min(axis=1) >= lists.radius).all()


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("noise", [0, 1e-8])
def test_keys_are_near_their_distances_even_among_near_copies(name, noise):
    X = blobs(N, 100, gap=1)
    lists, truths = bounds_and_truths(
        X[np.arange(N) % 9] + noise * X if noise else X, "euclidean", name, N - 1
    )
    listed = np.take_along_axis(truths, lists.items, axis=1)
    assert ((lists.keys > (1 - LOOSEST[name]) * listed) & (lists.keys < listed)).all()


@pytest.mark.parametrize(("gap", "copies", "exact"), [(1e4, 1, False), (0, 20, False), (1e9, 1, True)])
def test_only_groups_too_far_apart_for_float32_take_the_exact_pass(gap, copies, exact, monkeypatch):
    """The two groups alternate, which a probe of evenly spaced rows would miss."""
    rng, rows = np.random.default_rng(0), np.arange(2560)
    X = rng.normal(size=(2560, 40))[rows // copies] + 1e-7 * rng.normal(size=(2560, 40))
    X += gap * (rows % 2)[:, None]
    searches, run = [], Comparison.run

    def recorded(self, comparer, queries, *rest):
        searches.append((isinstance(comparer, ExactComparer), len(queries)))
        return run(self, comparer, queries, *rest)

    monkeypatch.setattr(Comparison, "run", recorded)
    assert_allclose(fc.neighbors(X, 3)[1], KDTree(X).query(X, 4)[0][:, 1:], rtol=1e-12)
    assert searches[-1] == (exact, len(X))

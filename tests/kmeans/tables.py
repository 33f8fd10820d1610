"""Rows of the kinds that trouble k-means, and a way to send a call down each route."""

import numpy as np
import scipy.sparse as sp
from hypothesis import strategies as st

from fastclust._core import tuning
from fastclust._kernels.filters import filter_int8 as byte_filter
from fastclust._kernels.filters.filter import DirectFilter, Float32Filter, InPlaceFilter
from fastclust._kernels.filters.filter_int16 import Int16Filter
from fastclust._kmeans.assign import block_search
from fastclust._kmeans.assign import choice as search
from fastclust._kmeans.assign import single_pass as nearest
from fastclust._kmeans.assign import yinyang as yinyang
from fastclust._kmeans.lloyd import local

KINDS = [
    "blobs",
    "integers",
    "duplicates",
    "offset",
    "far groups",
    "sentinel",
    "scales",
    "heavy",
    "tiny",
    "huge",
]
FILTERS = {
    "shorts": Int16Filter,
    "floats": Float32Filter,
    "in place": InPlaceFilter,
    "differences": DirectFilter,
}
if byte_filter.SPEEDUP:
    FILTERS["bytes"] = byte_filter.Int8Filter
ROUTES = ["every pair", "every pair in lanes", "tree", "passing", "runs", "margins", *FILTERS]
ROUTES += ["sparse", "sparse lanes", "sparse pairs"]

seeds = st.integers(0, 2**32 - 1)
# Around the edges of vectors, panels, tiles and leaves.
row_counts = st.sampled_from([7, 31, 63, 64, 65, 127, 129, 257, 400, 701])
column_counts = st.sampled_from([1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 33, 67, 150])
center_counts = st.sampled_from([1, 2, 3, 7, 15, 16, 17, 33, 65, 130])


def col(*values):
    return np.array(values, float)[:, None]


def planted(n, d, k, seed=0, spread=1.0):
    """Round clusters at least 20 apart, and the cluster of each row."""
    rng = np.random.default_rng(seed)
    centers = rng.uniform(0, 20, (k, d))
    centers[:, 0] = 20 * rng.permutation(k)
    truth = np.arange(n) % k
    return centers[truth] + spread * rng.normal(size=(n, d)), truth


def same_partition(a, b):
    return len(set(zip(a.tolist(), b.tolist(), strict=True))) == len(set(a.tolist())) == len(set(b.tolist()))


def table(kind, n, d, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) + 2 * rng.normal(size=(5, d))[rng.integers(5, size=n)]
    match kind:
        case "integers":
            return rng.integers(1, 6, (n, d)).astype(float)
        case "duplicates":
            return X[rng.integers(n // 4 + 1, size=n)]
        case "offset":
            return X + 1e9
        case "far groups":
            return X + 1e7 * (np.arange(n) % 2)[:, None]
        case "sentinel":
            X[n // 2] = 1e30
        case "scales":
            return X * 10.0 ** rng.integers(-6, 7, d)
        case "heavy":
            return rng.standard_cauchy((n, d))
        case "tiny":
            return X * 1e-30
        case "huge":
            return X * 1e30
    return X


def take_route(patch, route, X):
    """Make every search take this route, and return X in the form that it needs."""

    def choose(points, centers, labels, pool, once):
        if route.startswith("every pair") or route == "sparse pairs":
            return search.BruteForce(points, centers, labels, route.endswith("lanes"), 1e6)
        if route == "sparse lanes":
            return search.InSparseLanes(points, centers, labels)
        if route == "tree":
            return block_search.KdTreeFilter(points, centers, labels, pool)
        if route == "passing":
            return block_search.StreamedBlocks(points, centers, labels, pool)
        if route == "margins":
            unsorted = block_search.KeptBlocks(points, centers, labels.copy(), pool)
            unsorted.run(np.zeros(centers.k), pool)
            unsorted._sort(pool)
        if route in ("runs", "margins"):
            return block_search.KeptBlocks(points, centers, labels, pool)
        return yinyang.Yinyang(points, centers, labels, pool, once)

    def kinds(points, k, once):
        if route == "in place" and not yinyang._reads_in_place(points):
            route_kind = Float32Filter
        else:
            route_kind = FILTERS[route]
        return [DirectFilter if points.objective.manhattan else route_kind]

    patch.setattr(local, "choose_search", choose)
    patch.setattr(nearest, "choose_search", choose)
    patch.setattr(tuning.Blocks, "EACH_ORIGIN", 3)
    patch.setattr(tuning.Blocks, "SORTED_ROWS", 100)
    if route in FILTERS:
        patch.setattr(yinyang, "filter_kinds", kinds)
    return sp.csr_array(X) if route.startswith("sparse") else X

"""Minimum spanning trees in O(n) memory. Each edge has its lower row first."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ..._core import routes
from ..._core.checks import check_int
from ..._core.progress import Report, portion, silent
from ..._core.resources import require_memory
from ..._core.threads import SERIAL, ThreadPool
from ..._core.tuning import Neighbors
from ..._kernels.mst.prim import Prim
from ..._metrics import Space
from ..._neighbors.cores import ROUNDING, core_distances, listed_neighbors, usual_neighbors
from ..._neighbors.groups import GOLDEN_RATIO
from ..._neighbors.search import neighbor_search, search_bytes
from ..merges import Merges, originals
from .boruvka import boruvka
from .sorting import sort_edges

FOREST_BYTES = 70  # for each row
SAMPLED_ROWS = 20_000
FEW_COPIES = 1 / 32  # of the rows, which cost the searches less than a copy of the others would


class Density(NamedTuple):
    """Makes the distance of two rows at least their core distances, times `factor`: see cores.py."""

    min_samples: int
    weights: np.ndarray | None = None
    factor: float = 1.0

    @staticmethod
    def checked(min_samples: Any, weights: np.ndarray | None, n: int) -> Density | None:
        if min_samples is None:
            return None
        total = n if weights is None else weights.sum()
        if check_int("min_samples", min_samples, 1) * (1 - ROUNDING) > total:
            what = "number of rows" if weights is None else "sum of the weights"
            raise ValueError(f"min_samples must be at most the {what}, {total:.15g}, not {min_samples}")
        return Density(int(min_samples), weights)


def spanning_tree(space: Space, pool: ThreadPool, report: Report = silent) -> Merges:
    """The edges by length, then by lower row, then by higher. That order also decides between tied trees."""
    return tree_and_cores(space, None, pool, report)[0]


def tree_and_cores(
    space: Space, density: Density | None, pool: ThreadPool, report: Report = silent
) -> tuple[Merges, np.ndarray | None]:
    """`spanning_tree`, and under a `density` the core distance of each row."""
    n = space.n
    size = search_bytes(space, _listed(density, n)) + FOREST_BYTES * n
    advice = "cluster a sample of them" if density else "pass a Dask array, which is taken in blocks"
    require_memory(size, f"a spanning tree of {n} rows", advice)
    firsts = originals(space, pool) if _may_have_copies(space, pool) else None
    copies = None if firsts is None else np.flatnonzero(firsts != np.arange(n, dtype=np.int32))
    if firsts is None or copies is None or len(copies) < FEW_COPIES * n:
        del firsts
        edges, cores = _span(space, density, pool, report)
    else:
        edges, cores = _span_distinct(space, firsts, copies, density, pool, report)
    pairs, lengths = sort_edges(*edges, pool, ties_by_row=True)
    report(1000, 1000)
    return Merges(pairs, space.restore(lengths)), None if cores is None else space.restore(cores)


def _is_tiny(space: Space) -> bool:
    return space.n**2 * space.pair_ns < Neighbors.PRIM_WORK


def _may_have_copies(space: Space, pool: ThreadPool) -> bool:
    """In few columns, hashing all rows takes a twentieth of the time, so a sample must first show a copy.

    Of s rows out of n, about s^2 (m - 1) / 2n pairs are equal if the usual row occurs m times.
    """
    n = space.n
    if n < SAMPLED_ROWS or not space.has_points or space.d > Neighbors.KDTREE_COLUMNS:
        return not _is_tiny(space)
    scattered = np.arange(8 * math.isqrt(n)) ** 2 * GOLDEN_RATIO % 1
    return originals(space.take(np.unique((scattered * n).astype(np.int64))), pool) is not None


def _listed(density: Density | None, n: int) -> int:
    return listed_neighbors(usual_neighbors(density.min_samples, density.weights, n), n) if density else 1


def _span_distinct(
    space: Space,
    firsts: np.ndarray,
    copies: np.ndarray,
    density: Density | None,
    pool: ThreadPool,
    report: Report,
) -> tuple[Merges, np.ndarray | None]:
    """Each copy is a leaf, since any edge of its own comes after the same edge of the first row it equals.

    No edge of a row is shorter than its core distance, so a copy hangs on the lowest row that is so near.
    """
    distinct, hosts, cores = np.delete(np.arange(space.n), copies), np.arange(space.n), np.zeros(space.n)
    if density:
        density = density._replace(weights=np.bincount(firsts, density.weights)[distinct].astype(float))
    (pairs, lengths), found = _span(space.take(distinct), density, pool, report)
    pairs = distinct[pairs]
    if found is not None:
        cores[distinct] = found
    cores[copies] = cores[firsts[copies]]
    lower, higher = pairs[lengths == cores[pairs[:, 1]]].T
    np.minimum.at(hosts, higher, lower)
    leaves = np.column_stack([hosts[firsts[copies]], copies]), cores[copies]
    return Merges.joined([leaves, (pairs, lengths)]), cores if density else None


def _span(
    space: Space, density: Density | None, pool: ThreadPool, report: Report
) -> tuple[Merges, np.ndarray | None]:
    n = space.n
    if n == 1:
        return Merges(np.empty((0, 2), np.int64), np.empty(0)), np.zeros(1) if density else None
    by_prim = routes.choose("mst", prim=space.metric == "callable" or _is_tiny(space), boruvka=True) == "prim"
    if by_prim and not density:
        return _prim(space, None, portion(report, 0, 0.99)), None
    k, cores = _listed(density, n), None
    listed = 0.2 if density and k == 1 < density.min_samples - 1 else 0.7  # the share of the time
    search = neighbor_search(space, k, pool)
    lists = search.all_lists(k, portion(report, 0, listed))
    if density:
        in_order = core_distances(search, lists, *density[:2], pool, portion(report, listed, 0.7))
        if density.factor != 1:
            in_order *= density.factor
        search.set_cores(lists, in_order)
        cores = np.empty(n)
        cores[lists.rank] = in_order
    rest = portion(report, 0.7, 0.99)
    return _prim(space, cores, rest) if by_prim else boruvka(search, lists, pool, rest), cores


def _prim(space: Space, cores: np.ndarray | None, report: Report) -> Merges:
    prim = Prim(space.source, cores)
    SERIAL.over(prim, space.n - 1, space.n * space.pair_ns, report=report)
    return Merges(*prim.tree())

"""Minimum spanning trees in O(n) memory. Each edge has its lower row first."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from ..._core import routes
from ..._core.checks import check_int
from ..._core.progress import Report, portion, silent
from ..._core.resources import require_memory
from ..._core.threads import ThreadPool
from ..._metrics import Space
from ..._neighbors.cores import ROUNDING, core_distances, listed_neighbors, usual_neighbors
from ..._neighbors.search import neighbor_search, search_bytes
from ..merges import Copies, Merges, find_copies
from .boruvka import boruvka

FOREST_BYTES = 70  # for each row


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


def tree_and_cores(
    space: Space, density: Density | None, pool: ThreadPool, report: Report = silent
) -> tuple[Merges, np.ndarray | None]:
    """The spanning tree, and under a `density` the core distance of each row.

    Edges go by length, then by lower row, then by higher. That order also decides between tied trees.
    """
    n = space.n
    size = search_bytes(space, _listed(space, density)) + FOREST_BYTES * n
    advice = "cluster a sample of them" if density else "pass a Dask array, which is taken in blocks"
    require_memory(size, f"a spanning tree of {n} rows", advice)
    if copies := find_copies(space, pool):
        edges, cores = _span_distinct(space, copies, density, pool, report)
    else:
        edges, cores = _span(space, density, pool, report)
    pairs, lengths = edges.by_height(pool, ties_by_row=True)
    report(1000, 1000)
    return Merges(pairs, space.restore(lengths)), None if cores is None else space.restore(cores)


def _listed(space: Space, density: Density | None) -> int:
    return listed_neighbors(space, usual_neighbors(*density[:2], space.n)) if density else 1


def _span_distinct(
    space: Space, copies: Copies, density: Density | None, pool: ThreadPool, report: Report
) -> tuple[Merges, np.ndarray | None]:
    """Each copy is a leaf, since any edge of its own comes after the same edge of the first row it equals.

    No edge of a row is shorter than its core distance, so a copy hangs on the lowest row that is so near.
    """
    rows, distinct, firsts = copies
    hosts, cores = np.arange(space.n), np.zeros(space.n)
    if density:
        density = density._replace(weights=copies.totals(density.weights))
    (pairs, lengths), found = _span(space.take(distinct), density, pool, report)
    pairs = distinct[pairs]
    if found is not None:
        cores[distinct] = found
    cores[rows] = cores[firsts[rows]]
    lower, higher = pairs[lengths == cores[pairs[:, 1]]].T
    np.minimum.at(hosts, higher, lower)
    leaves = np.column_stack([hosts[firsts[rows]], rows]), cores[rows]
    return Merges.joined([leaves, (pairs, lengths)]), cores if density else None


def _span(
    space: Space, density: Density | None, pool: ThreadPool, report: Report
) -> tuple[Merges, np.ndarray | None]:
    n = space.n
    if n == 1:
        return Merges.none(), np.zeros(1) if density else None
    if routes.choose("mst", prim=None if density else space.metric == "callable", boruvka=True) == "prim":
        return _prim(space, portion(report, 0, 0.99)), None
    k, cores = _listed(space, density), None
    listed = 0.2 if density and k == 1 < density.min_samples - 1 else 0.7  # the share of the time
    search = neighbor_search(space, k, pool)
    lists = search.all_lists(k, portion(report, 0, listed))
    if density:
        in_order = core_distances(space, search, lists, *density[:2], pool, portion(report, listed, 0.7))
        if density.factor != 1:
            in_order *= density.factor
        search.set_cores(lists, in_order)
        cores = np.empty(n)
        cores[lists.rank] = in_order
    return boruvka(search, lists, pool, portion(report, 0.7, 0.99)), cores


def _prim(space: Space, report: Report) -> Merges:
    """Prim's algorithm, which asks for each distance once."""
    rows, last = np.arange(space.n, dtype=np.int64), 0
    # Each row outside the tree has its shortest edge into it, and keeps that edge when it enters.
    outside, ends, lengths = rows[1:], np.zeros_like(rows), np.full(space.n, np.inf)
    while len(outside):
        line, known = space.source.block(rows[last : last + 1], outside)[0], lengths[outside]
        shorter = (line < known) | ((line == known) & (last < ends[outside]))
        ends[outside[shorter]], lengths[outside[shorter]] = last, line[shorter]
        tied = outside[lengths[outside] == lengths[outside].min()]
        last = tied[(np.minimum(tied, ends[tied]) * space.n + np.maximum(tied, ends[tied])).argmin()]
        outside = outside[outside != last]
        report(space.n**2 - len(outside) ** 2, space.n**2)
    return Merges(np.sort(np.column_stack([rows, ends])[1:]), lengths[1:])

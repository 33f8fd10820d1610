"""Minimum spanning trees in O(n) memory. Each edge has its lower row first."""

from __future__ import annotations

from ..._core import routes
from ..._core.progress import Report, portion, silent
from ..._core.resources import require_memory
from ..._core.threads import SERIAL, ThreadPool
from ..._core.tuning import Neighbors
from ..._kernels.mst.prim import Prim
from ..._metrics import Space
from ..._neighbors.search import neighbor_search, search_bytes
from ..merges import Merges, merge_copies_first
from .boruvka import boruvka
from .sorting import sort_edges

FOREST_BYTES = 60  # for each row


def spanning_tree(space: Space, pool: ThreadPool, report: Report = silent) -> Merges:
    """The edges by length, then by lower row, then by higher. That order also decides between tied trees."""
    size = search_bytes(space, 1) + FOREST_BYTES * space.n
    require_memory(size, f"a spanning tree of {space.n} rows", "pass a Dask array, which is taken in blocks")
    edges = merge_copies_first(space, None, lambda distinct, _: _edges(distinct, pool, report), pool)
    pairs, lengths = sort_edges(*edges, pool, ties_by_row=True)
    report(1000, 1000)
    return Merges(pairs, space.restore(lengths))


def _edges(space: Space, pool: ThreadPool, report: Report) -> Merges:
    n = space.n
    prim_pays = space.metric == "callable" or n * n * space.pair_ns < Neighbors.PRIM_WORK
    if n == 1 or routes.choose("mst", prim=prim_pays, boruvka=True) == "prim":
        prim = Prim(space.source, None)
        SERIAL.over(prim, n - 1, n * space.pair_ns, report=portion(report, 0, 0.99))
        return Merges(*prim.tree())
    search = neighbor_search(space, 1, pool)
    lists = search.all_lists(1, portion(report, 0, 0.7))
    return boruvka(search, lists, pool, portion(report, 0.7, 0.99))

"""Linkage along a graph, and the joining of its components above all other merges."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..._core.progress import Report
from ..._core.resources import require_memory
from ..._core.routes import choose
from ..._core.threads import SERIAL, ThreadPool
from ..._kernels.linkage.graph.constrained import CenterLinkage, EdgeLinkage, GraphLinkage
from ..._kernels.linkage.graph.constrained_pairs import EdgeLengths, Kruskal, PairLinkage
from ..._metrics import Space
from ..merges import Merges
from .edges import DistanceGraph, distinct_edges

CENTER_METHODS = ("ward", "centroid", "median")
SECONDS_BETWEEN_REPORTS = 0.03
# Components are all adjacent to each other if that takes no more edges than this.
MOST_LINKS = 500_000


def constrained_merges(
    space: Space,
    method: str,
    edges: np.ndarray,
    weights: np.ndarray | None,
    pool: ThreadPool,
    report: Report,
) -> Merges:
    """The merges of adjacent clusters, by the method's definition over all rows, in the order made."""
    if method == "single":
        lengths = edge_lengths(space, edges, pool, report)
        forest, roots = spanning_forest(DistanceGraph(space.n, edges, lengths), pool)
        links = _links(roots)
        joins, _ = spanning_forest(DistanceGraph(space.n, links, edge_lengths(space, links, pool)), pool)
        return _above(forest, joins, lengths.max(initial=0))
    linkage, finish = _linkage(space, method, np.ones(space.n) if weights is None else weights, pool)
    within = _merge_along(linkage, edges, None, report)
    _merge_along(linkage, _links(_survivors(linkage)), None, report)
    pairs, heights = linkage.pairs, finish(linkage.heights)
    return _above(Merges(pairs[:within], heights[:within]), Merges(pairs[within:], heights[within:]))


def graph_merges(
    graph: DistanceGraph, method: str, weights: np.ndarray | None, pool: ThreadPool, report: Report
) -> Merges:
    """The merges under a method that sees only the edges of `graph`, in the order made."""
    n = graph.n
    if method == "single":
        merges, roots = spanning_forest(graph, pool)
    else:
        linkage = EdgeLinkage(method, np.ones(n) if weights is None else weights)
        within = _merge_along(linkage, graph.edges, graph.lengths, report)
        merges, roots = Merges(linkage.pairs[:within], linkage.heights[:within]), _survivors(linkage)
    report(n - 1, n - 1)
    joins = Merges(np.column_stack([roots[:-1], roots[1:]]), np.zeros(len(roots) - 1))
    return _above(merges, joins, graph.lengths.max(initial=0))


def spanning_forest(graph: DistanceGraph, pool: ThreadPool) -> tuple[Merges, np.ndarray]:
    """The shortest edges that span each component, ascending, and the first row of each component."""
    edges, lengths = Merges(graph.edges, graph.lengths).by_height(pool)
    parents, joins = np.arange(graph.n, dtype=np.int32), np.empty(len(edges), bool)
    SERIAL.over(Kruskal(edges, parents, joins.view(np.uint8)), len(joins), 30)
    return Merges(edges[joins], lengths[joins]), np.flatnonzero(parents == np.arange(graph.n))


def edge_lengths(
    space: Space, edges: np.ndarray, pool: ThreadPool, report: Report | None = None
) -> np.ndarray:
    lengths = np.empty(len(edges))
    pool.over(EdgeLengths(space.source, edges, lengths), len(edges), 20 + 10 * space.pair_ns, report=report)
    return space.restore(lengths)


def _linkage(
    space: Space, method: str, weights: np.ndarray, pool: ThreadPool
) -> tuple[GraphLinkage, Callable[[np.ndarray], np.ndarray]]:
    """The kernel, and what turns its heights into true ones."""
    from_centers = method in CENTER_METHODS or (method != "complete" and space.linear)
    if (
        choose("constrained linkage", centers=(from_centers and space.norm is not None) or None, pairs=True)
        == "centers"
    ):
        assert space.points is not None
        require_memory(space.points.nbytes, f"{method} linkage along a graph", "use fewer columns")
        return CenterLinkage(method, weights, space.points), space.finish
    linkage = PairLinkage(method, weights, space.source, pool)
    return linkage, lambda heights: space.restore(np.sqrt(heights) if method in CENTER_METHODS else heights)


def _merge_along(linkage: GraphLinkage, edges: np.ndarray, lengths: np.ndarray | None, report: Report) -> int:
    """Merge until no edge is left, and return the number of merges so far."""
    SERIAL.over(linkage.connect(edges, lengths), len(edges), 100)
    while linkage.run(SECONDS_BETWEEN_REPORTS):
        report(linkage.merged, linkage.n - 1)
    report(linkage.merged, linkage.n - 1)
    return linkage.merged


def _survivors(linkage: GraphLinkage) -> np.ndarray:
    """The slots of the clusters that are left."""
    return np.delete(np.arange(linkage.n), linkage.pairs[: linkage.merged, 1])


def _links(roots: np.ndarray) -> np.ndarray:
    """Edges among components: from each to all later ones, or to the next few if there are very many."""
    places = np.arange(len(roots))[:, None]
    later = np.minimum(places + 1 + np.arange(min(MOST_LINKS // len(roots) + 1, len(roots))), len(roots) - 1)
    return distinct_edges(np.broadcast_to(roots[places], later.shape).ravel(), roots[later].ravel())


def _above(within: Merges, between: Merges, longest_edge: float = 0) -> Merges:
    """Both sets of merges, with those between components raised to twice any height or edge within one."""
    floor = min(2 * float(within.heights.max(initial=longest_edge)), np.finfo(float).max) or 1.0
    return Merges.joined([within, (between.pairs, np.maximum(between.heights, floor))])

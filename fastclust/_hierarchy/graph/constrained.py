"""Linkage along a graph, and the joining of its components above all other merges."""

from __future__ import annotations

import numpy as np

from ..._core.progress import Report
from ..._core.resources import require_memory
from ..._core.routes import choose
from ..._core.threads import ThreadPool
from ..._input.rows import Rows
from ..._kernels.dendrogram.labeling import closes_cycle
from ..._kernels.linkage.clusters import Clusters, Method, row_moments
from ..._kernels.linkage.graph.constrained import EdgeLinkage, GraphLinkage, WholeLinkage
from ..._kernels.linkage.graph.constrained_pairs import EdgeLengths, RowLists
from ..._kernels.linkage.means.centroids import DenseMeans
from ..._metrics import Space
from ..merges import Merges
from .edges import DistanceGraph, distinct_edges

SQUARED_METHODS = ("ward", "centroid", "median")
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
    kind, squared = Method[method.upper()], method in SQUARED_METHODS
    moments = row_moments(kind, space.n, weights, pool)
    has_means = space.has_points and (squared or (method != "complete" and space.linear))
    by_means = choose("constrained linkage", centers=has_means or None, pairs=True) == "centers"
    if by_means:
        require_memory(8 * space.n * space.d, f"{method} linkage along a graph", "use fewer columns")
        reader = Rows(space.dense(), space.n, space.d).reader()
        clusters: Clusters = DenseMeans(kind, moments, reader, own_slots=True)
    else:
        clusters = RowLists(kind, moments, space.source, pool)
    linkage = WholeLinkage(clusters, report, by_recurrence=not by_means)
    linkage.merge_along(edges)
    within = linkage.merged
    linkage.merge_along(_links(_survivors(linkage)))
    report(space.n - 1, space.n - 1)
    pairs, costs = linkage.pairs, linkage.heights
    heights = space.finish(costs) if by_means else space.restore(np.sqrt(costs) if squared else costs)
    return _above(Merges(pairs[:within], heights[:within]), Merges(pairs[within:], heights[within:]))


def graph_merges(
    graph: DistanceGraph, method: str, weights: np.ndarray | None, pool: ThreadPool, report: Report
) -> Merges:
    """The merges under a method that sees only the edges of `graph`, in the order made."""
    n = graph.n
    if method == "single":
        merges, roots = spanning_forest(graph, pool)
    else:
        kind = Method[method.upper()]
        linkage = EdgeLinkage(
            Clusters(kind, row_moments(kind, n, weights, pool), pair_ns=1, scratch_size=0), report
        )
        linkage.merge_along(graph.edges, graph.lengths)
        merges = Merges(linkage.pairs[: linkage.merged], linkage.heights[: linkage.merged])
        roots = _survivors(linkage)
    report(n - 1, n - 1)
    joins = Merges(np.column_stack([roots[:-1], roots[1:]]), np.zeros(len(roots) - 1))
    return _above(merges, joins, graph.lengths.max(initial=0))


def spanning_forest(graph: DistanceGraph, pool: ThreadPool) -> tuple[Merges, np.ndarray]:
    """The shortest edges that span each component, ascending, and the first row of each component."""
    edges, lengths = Merges(graph.edges, graph.lengths).by_height(pool)
    # Of further edges from row 0 to each row, only those to the first of another component close no cycle.
    star = np.column_stack([np.zeros(graph.n, np.int64), np.arange(graph.n)])
    kept, is_first = np.split(~closes_cycle(np.concatenate([edges, star]), graph.n), [len(edges)])
    return Merges(edges[kept], lengths[kept]), np.append(0, np.flatnonzero(is_first))


def edge_lengths(
    space: Space, edges: np.ndarray, pool: ThreadPool, report: Report | None = None
) -> np.ndarray:
    lengths = np.empty(len(edges))
    step = EdgeLengths(space.source, edges[:, 0].copy(), edges[:, 1].copy(), lengths)
    pool.over(step, len(edges), 20 + 10 * space.pair_ns, report=report)
    return space.restore(lengths)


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

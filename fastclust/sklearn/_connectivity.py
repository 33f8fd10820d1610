"""Trees under `connectivity` as scikit-learn defines them."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from .._hierarchy.agglomerate import agglomerate
from .._hierarchy.dendrogram import Dendrogram
from .._hierarchy.graph.constrained import edge_lengths
from .._hierarchy.graph.edges import adjacent_pairs, distinct_edges, require_room
from .._metrics import Space, as_space, pool_for

BLOCK_VALUES = 2**20


def build_tree(X: Any, method: str, metric: Any, connectivity: Any, weights: Any) -> tuple[Dendrogram, int]:
    """The tree, and the number of components that the graph had."""
    if connectivity is None:
        return agglomerate(X, method, metric, weights=weights), 1
    with pool_for(metric, None) as pool:
        space = as_space(X, metric, {}, pool=pool)
        edges, shape = adjacent_pairs(connectivity, space.n), (space.n, space.n)
        count, components = connected_components(coo_array((np.ones(len(edges)), tuple(edges.T)), shape))
        if count > 1:
            warnings.warn(
                f"the connectivity matrix has {count} connected components, so each two are linked by their "
                "closest rows",
                stacklevel=3,
            )
            require_room(len(edges) + count * (count - 1) // 2)
            edges = distinct_edges(*np.concatenate([edges, *_closest_rows(space, components)]).T)
        if method not in ("complete", "average"):
            return agglomerate(X, method, metric, connectivity=edges, weights=weights), count
        graph = coo_array((edge_lengths(space, edges, pool), tuple(edges.T)), shape)
    return agglomerate(graph, method, "precomputed", weights=weights), count


def _closest_rows(space: Space, components: np.ndarray) -> list[np.ndarray]:
    """For each component, its closest pair of rows with each earlier one."""
    rows, links = components.argsort(kind="stable"), []
    stops = np.bincount(components).cumsum()
    for number in range(1, len(stops)):
        earlier, own = rows[: stops[number - 1]], rows[stops[number - 1] : stops[number]]
        nearest, distances = np.empty(len(earlier), np.int64), np.empty(len(earlier))
        for start in range(0, len(earlier), step := BLOCK_VALUES // len(own) + 1):
            block = space.block(earlier[start : start + step], own)
            nearest[start : start + step], distances[start : start + step] = block.argmin(1), block.min(1)
        closest = np.lexsort([distances, components[earlier]])[np.append(0, stops[: number - 1])]
        links.append(np.column_stack([earlier[closest], own[nearest[closest]]]))
    return links

"""The user's graph as distinct edges: int64 pairs of rows, the lower first, in ascending order."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from ..._core.checks import check_int
from ..._core.resources import require_memory
from ..._core.threads import ThreadPool
from ..._input.forms import well_formed
from ..._input.names import is_frame, match_names, row_names
from ..._metrics import Space
from ..._neighbors.cores import ROUNDING as WEIGHT_ROUNDING
from ..._neighbors.search import nearest
from ..mst.spanning import Density

MOST_EDGES = 2**30 - 1  # their halves are numbered in 32 bits
EDGE_BYTES = 130  # at the peak, from sorting to the heap
# The two directions of an edge may differ by this share, as float32 rounding leaves them.
ROUNDING = 1e-5


def require_room(edges: int) -> None:
    if edges > MOST_EDGES:
        raise ValueError(f"the graph has {edges:,} edges, but at most {MOST_EDGES:,} are supported")
    require_memory(edges * EDGE_BYTES, f"a graph of {edges:,} edges", "give each row fewer neighbours")


def edges_of(connectivity: Any, space: Space, pool: ThreadPool) -> np.ndarray:
    if not isinstance(connectivity, numbers.Number):
        return adjacent_pairs(_in_order(connectivity, space), space.n)
    count = min(check_int("connectivity", connectivity, 1), space.n - 1)
    require_room(count * space.n)
    neighbors = nearest(space, count, pool)[0] if count else np.empty(0, np.int64)
    return distinct_edges(np.arange(space.n).repeat(count), neighbors.ravel())


def _in_order(connectivity: Any, space: Space) -> Any:
    """A pandas adjacency matrix with both its axes in the order of the rows of X. Others go by position."""
    own = row_names(connectivity)
    if own is None or not is_frame(connectivity) or connectivity.shape != (space.n, space.n) or space.n == 2:
        return connectivity
    if (rows := match_names(own, space.index, "the rows of connectivity", "the rows of X")) is not None:
        connectivity = connectivity.iloc[rows]
    columns = match_names(connectivity.columns, connectivity.index, "the columns of connectivity", "its rows")
    return connectivity if columns is None else connectivity.iloc[:, columns]


def adjacent_pairs(connectivity: Any, n: int) -> np.ndarray:
    """The edges of an adjacency matrix, which are its entries other than 0, or of an array of pairs."""
    if hasattr(connectivity, "tocoo"):
        _check_shape(connectivity, n)
        return _edges_at(*_entries(connectivity))
    if np.ma.is_masked(connectivity) or (array := np.asarray(connectivity)).dtype.kind not in "biuf":
        raise TypeError(
            "connectivity must be an adjacency matrix, (m, 2) row numbers, or a number of neighbours"
        )
    if array.size == 0:
        return np.empty((0, 2), np.int64)
    if array.shape[1:] != (2,) or array.dtype == bool:
        _check_shape(array, n)
        first, second = array.nonzero()
        return _edges_at(first, second, array[first, second])
    require_room(len(array))
    if (wrong := ~((array >= 0) & (array < n) & (array == array.round()))).any():
        pair = wrong.any(axis=1).argmax()
        raise ValueError(
            f"pair {pair} of connectivity is {array[pair].tolist()}, but rows are numbered 0 to {n - 1}"
        )
    return distinct_edges(*array.T)


def _edges_at(first: np.ndarray, second: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The edges among these entries of an adjacency matrix."""
    if (absent := np.isnan(values) & (first != second)).any():
        at = absent.argmax()
        raise ValueError(
            f"connectivity has a missing value (NaN) at [{first[at]}, {second[at]}]; "
            "put 0 where rows are not adjacent"
        )
    return distinct_edges(first[values != 0], second[values != 0])


def is_distance_graph(X: Any, metric: Any) -> bool:
    return hasattr(X, "tocoo") and isinstance(metric, str) and metric.lower() == "precomputed"


class DistanceGraph(NamedTuple):
    n: int
    edges: np.ndarray
    lengths: np.ndarray

    @staticmethod
    def checked(matrix: Any, scale: bool, params: Mapping[str, Any]) -> DistanceGraph:
        if scale or params:
            raise TypeError(f"precomputed distances take no {'scale' if scale else next(iter(params))!r}")
        return DistanceGraph(matrix.shape[0], *_distance_edges(matrix))

    def mutually_reachable(self, density: Density | None) -> tuple[DistanceGraph, np.ndarray | None]:
        """The graph with each edge raised to the core distances of its ends, and those distances."""
        if density is None:
            return self, None
        own = np.arange(self.n)
        rows, others = np.r_[own, self.edges.ravel()], np.r_[own, self.edges[:, ::-1].ravel()]
        lengths = np.r_[np.zeros(self.n), self.lengths.repeat(2)]
        order = np.lexsort([lengths, rows])
        weights = np.ones(len(order)) if density.weights is None else density.weights[others[order]]
        # Capped, so that no huge weight swamps the running sum.
        totals = np.append(0, np.minimum(weights, density.min_samples).cumsum())
        starts = np.append(0, np.bincount(rows).cumsum())
        places = (
            np.searchsorted(totals, totals[starts[:-1]] + density.min_samples * (1 - WEIGHT_ROUNDING)) - 1
        )
        if (short := places >= starts[1:]).any():
            raise ValueError(
                f"row {short.argmax()} has too few edges for min_samples={density.min_samples}, which counts "
                "the row itself; store more distances for each row, or lower min_samples"
            )
        cores = lengths[order[places]]
        return self._replace(lengths=np.maximum(self.lengths, cores[self.edges].max(axis=1))), cores


def _distance_edges(graph: Any) -> tuple[np.ndarray, np.ndarray]:
    """The edges and lengths of a sparse matrix of distances. A stored 0 is an edge. One direction will do."""
    if graph.ndim != 2 or graph.shape[0] != graph.shape[1] or not graph.shape[0]:
        raise ValueError(
            f"a sparse matrix of precomputed distances must be square, not of shape {graph.shape}"
        )
    if graph.format in ("bsr", "dia"):
        raise TypeError(
            f"the {graph.format} format stores zeros that need not be distances; "
            "convert it with tocsr(), and call eliminate_zeros() if they are not"
        )
    first, second, values = _entries(graph)
    lengths = values.astype(np.float64) + 0.0  # so that -0 sorts as 0
    if (wrong := ~((lengths >= 0) & (lengths < np.inf))).any():
        at = wrong.argmax()
        raise ValueError(
            "precomputed distances must be finite and at least 0, "
            f"but that of row {first[at]}, column {second[at]} is {lengths[at]}"
        )
    keys, lengths = _keys(first, second), lengths[first != second]
    order = keys.argsort(kind="stable")
    keys, lengths = keys[order], lengths[order]
    twins = np.flatnonzero(keys[1:] == keys[:-1])
    if (differ := abs(lengths[twins] - lengths[twins + 1]) > ROUNDING * lengths.max(initial=0)).any():
        at = twins[differ.argmax()]
        i, j = divmod(keys[at], 2**32)
        raise ValueError(
            "a sparse matrix of precomputed distances must be symmetric where it has both directions, "
            f"but [{i}, {j}] is {lengths[at]} and [{j}, {i}] is {lengths[at + 1]}"
        )
    return _pairs(np.delete(keys, twins + 1)), np.delete(lengths, twins + 1)


def distinct_edges(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    require_room(len(first))
    keys = _keys(first, second)
    keys.sort()
    return _pairs(keys[np.diff(keys, prepend=-1) > 0])


def _keys(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """One integer for each edge but the loops, the same in either direction."""
    keys = np.minimum(first, second).astype(np.int64) << 32 | np.maximum(first, second).astype(np.int64)
    return keys[first != second]


def _pairs(keys: np.ndarray) -> np.ndarray:
    return np.column_stack([keys >> 32, keys & (2**32 - 1)])


def _check_shape(matrix: Any, n: int) -> None:
    if matrix.shape != (n, n):
        raise ValueError(
            f"connectivity has shape {matrix.shape}, but X has {n} rows, so it must be an adjacency matrix "
            f"of shape ({n}, {n}) or pairs of shape (m, 2)"
        )


def _entries(matrix: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows, columns and values that a sparse matrix stores, with repeated ones summed."""
    require_room(matrix.nnz)
    if matrix.dtype.kind not in "biuf":
        raise TypeError(f"a graph must hold real numbers, not {matrix.dtype} values")
    entries = well_formed(matrix, "the graph").tocoo().tocsr().tocoo()
    return entries.row, entries.col, entries.data

"""Arguments, taken as SciPy takes them."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np
from scipy.cluster.hierarchy import ClusterWarning, is_valid_linkage

from .._core.threads import SERIAL
from .._hierarchy.dendrogram import Dendrogram
from .._input.forms import as_rows, is_flat
from .._input.frames import is_table, table_values
from .._input.names import is_frame
from .._metrics.precomputed import is_distance_matrix


def unpacked(y: Any) -> Any:
    """A column of vectors as the table that it stands for. Anything else stays as it is."""
    return table_values(y, "X")[0] if is_table(y) and not is_frame(y) and not is_flat(y) else y


def rows_or_distances(y: Any, metric: Any) -> tuple[Any, Any]:
    """`y` and the metric that says what it is. Rows that look like distances get a warning, as in SciPy."""
    y = unpacked(y)
    if not hasattr(y, "shape") or (isinstance(y, np.ndarray) and y.dtype == object):
        y = np.asarray(y, np.float64)
    if len(y.shape) not in (1, 2):
        raise ValueError(f"y must be condensed distances or a table of rows, not of shape {y.shape}")
    if y.shape[0] < len(y.shape):
        raise ValueError("a tree needs at least two observations")
    if len(y.shape) == 1:
        return y, "precomputed"
    is_square = y.shape[0] == y.shape[1] and metric not in ("precomputed", "gower")
    if is_square and is_distance_matrix(as_rows(y), SERIAL):
        warnings.warn(
            "y is square and symmetric with a zero diagonal, so it may be a distance matrix, but its rows "
            "are clustered as observations; condense it with scipy.spatial.distance.squareform",
            ClusterWarning,
            stacklevel=3,
        )
    return y, metric


def as_tree(Z: Any) -> Dendrogram:
    """The tree of any matrix that SciPy accepts. That need not have true sizes, nor finite heights."""
    matrix = np.asarray(Z, np.float64)
    if matrix.shape[1:] == (4,) and len(matrix):
        try:
            return Dendrogram(matrix)
        except ValueError:
            pass
    is_valid_linkage(matrix, throw=True, name="Z")
    sizes = [1] * (len(matrix) + 1)
    for left, right in matrix[:, :2].astype(int).tolist():
        sizes.append(sizes[left] + sizes[right] if len(matrix) > 1 else 2)  # SciPy checks no single row
    return Dendrogram(np.column_stack([matrix[:, :2], np.nan_to_num(matrix[:, 2]), sizes[-len(matrix) :]]))

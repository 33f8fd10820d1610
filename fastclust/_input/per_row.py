"""Arguments with one value for each row of X. They go by position, which a pandas series must agree with."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .forms import as_numbers, in_memory
from .names import refuse_other_order, row_label, row_names

NOISE = -1


def as_weights(weights: Any, n: int, index: Any = None, first_row: int | None = None) -> np.ndarray | None:
    """A finite float64, 0 or more, for each of `n` rows. Only a block, from `first_row`, may be all zero.

    `index` is that of X.
    """
    if weights is None:
        return None
    weights = in_memory(weights)
    values = _one_each(as_numbers(weights, "weights"), weights, "weights", n, index)
    values = np.require(values, np.float64, ["C", "A"])
    if not (values.min() >= 0 and values.max() < math.inf):
        row = np.argmin((values >= 0) & np.isfinite(values))
        place = row_label(index, row + (first_row or 0))
        value = "a missing value" if np.isnan(values[row]) else values[row]
        raise ValueError(f"weights must be finite and not negative, but {place} has {value}")
    if first_row is None and not values.any():
        raise ValueError("weights are all zero")
    return values


def as_labels(labels: Any, n: int, index: Any = None) -> np.ndarray:
    """A label of any type for each of `n` rows, none of them missing. `index` is that of X."""
    labels = in_memory(labels)
    values = _one_each(np.asarray(labels), labels, "labels", n, index)
    if values.dtype.kind == "U" and isinstance(labels, (list, tuple)):  # -1 and NaN must not become names
        values = np.array(labels, object)
    if hasattr(labels, "isna"):
        absent = np.asarray(labels.isna())
    else:
        absent = (values != values) | (np.ma.getmaskarray(labels) if np.ma.isMA(labels) else False)
        if values.dtype.kind == "O":
            absent |= np.array([value is None for value in values])
    if absent.any():
        raise ValueError(f"labels has a missing value in {row_label(index, absent.argmax())}")
    if values.dtype.kind == "O" and all(
        issubclass(kind, (int, np.integer)) for kind in set(map(type, values))
    ):
        return np.array(values.tolist())
    return values


def by_cluster(labels: np.ndarray, noise: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The labels but `noise`, sorted; their rows, cluster after cluster; and where each cluster's rows start.

    The last start is the number of those rows.
    """
    rows = None
    if noise is not None and (is_noise := labels == noise).any():
        rows = np.flatnonzero(~is_noise)
        labels = labels[rows]
    if labels.dtype.kind == "i" and len(labels) and int(labels.max()) - (lowest := int(labels.min())) < 2**16:
        codes = np.subtract(labels, lowest, dtype=np.int64).astype(np.uint16)  # these sort in linear time
        sizes = np.bincount(codes)
        clusters, sizes = (lowest + np.flatnonzero(sizes)).astype(labels.dtype), sizes[sizes > 0]
    else:
        try:
            clusters, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
        except TypeError as error:
            raise TypeError(f"labels must be all numbers or all names: {error}") from error
    order = codes.argsort(kind="stable")
    order = order if rows is None else rows[order]
    return clusters, order.astype(np.int64, copy=False), np.r_[0, np.cumsum(sizes)].astype(np.int64)


def _one_each(values: np.ndarray, given: Any, name: str, n: int, index: Any) -> np.ndarray:
    if values.shape != (n,):
        raise ValueError(f"{name} must have shape ({n},), one for each row, not {values.shape}")
    refuse_other_order(row_names(given), index, name)
    return values

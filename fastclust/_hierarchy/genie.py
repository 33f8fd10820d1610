"""Genie: single linkage that makes the smallest clusters merge first whenever sizes grow too unequal."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.checks import check_number
from .._core.resources import require_memory
from .._core.threads import SERIAL
from .._kernels.dendrogram.genie import GenieOrder
from .merges import Merges

DEFAULT_GINI = 0.3
MOST_WEIGHT = 2**31 - 1  # sizes are int32


def check_gini(gini: Any, method: str) -> float:
    if gini is None:
        return DEFAULT_GINI
    if method != "genie":
        raise ValueError(f"gini serves only the method 'genie', not {method!r}")
    if check_number("gini", gini) > 1:
        raise ValueError(f"gini must lie between 0 and 1, not {gini}")
    return float(gini)


def check_counts(weights: np.ndarray | None, method: str) -> None:
    """Genie counts the clusters of each size, so it takes only whole weights."""
    if weights is None or method != "genie":
        return
    if (weights % 1).any() or weights.sum() > MOST_WEIGHT:
        raise ValueError(
            f"weights under 'genie' must be whole numbers with a sum of at most {MOST_WEIGHT}; "
            "scale and round them"
        )
    require_memory(4 * weights.sum() + 32 * weights.max(), "Genie with these weights", "scale them down")


def genie_merges(edges: Merges, gini: float, weights: np.ndarray | None) -> Merges:
    """Genie's merges from the sorted edges of a spanning tree.

    A merge made out of turn gets the height of the shortest edge still waiting. So heights never fall, and
    every cut follows the order of the merges.
    """
    n = len(edges.heights) + 1
    sizes = np.ones(n, np.int32) if weights is None else weights.astype(np.int32)
    order, merge_ns = np.empty(n - 1, np.int64), 100 + 10 * sizes.mean()
    SERIAL.over(GenieOrder(edges.pairs, sizes, gini, order), n - 1, merge_ns)
    pairs, lengths = edges.pairs.take(order, 0), edges.heights.take(order)
    np.minimum.accumulate(lengths[::-1], out=lengths[::-1])
    return Merges(pairs, lengths)

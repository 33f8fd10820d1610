"""The exact optimum for one column.

The least sum of squares is convex in the number of clusters. So with the right Lagrange penalty on each
cluster, the cheapest partition of all has just k, and finding it takes one pass. A few find the penalty.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._kernels.kmeans.refine.optimal_1d import PenalizedCuts
from ..problem.points import Points

# Memory for the search, for each row.
ROW_BYTES = 100


class Cut(NamedTuple):
    starts: np.ndarray  # where each cluster begins among the sorted values
    cost: float
    penalty: float


def optimal_centers(points: Points, k: int) -> np.ndarray:
    values, weights = _distinct_values(points)
    if len(values) <= k:
        return np.resize(values, (k, 1))
    starts = _best_starts(values, weights, k)
    firsts = values[starts]
    offsets = weights * (values - np.repeat(firsts, np.diff(starts, append=len(values))))
    return (firsts + np.add.reduceat(offsets, starts) / np.add.reduceat(weights, starts))[:, None]


def _distinct_values(points: Points) -> tuple[np.ndarray, np.ndarray]:
    values = points.pick(None).ravel()
    if points.weights is None:
        values, counts = np.unique(values, return_counts=True)
        return values, counts.astype(np.float64)
    values, places = np.unique(values, return_inverse=True)
    weights = np.bincount(places, points.weights)
    return values[weights > 0], weights[weights > 0]


def _best_starts(values: np.ndarray, weights: np.ndarray, k: int) -> np.ndarray:
    cuts = PenalizedCuts(values, weights)
    scatter = float(np.sum(weights * (values - np.average(values, weights=weights)) ** 2))
    few, many = Cut(np.zeros(1, np.intp), scatter, np.inf), Cut(np.arange(len(values)), 0.0, 0.0)
    guess = 5 * scatter / k**3  # right for a bell curve
    while len(few.starts) < k < len(many.starts):
        chord = (few.cost - many.cost) / (len(many.starts) - len(few.starts))
        penalty = guess if many.penalty < guess < few.penalty else chord
        cut = Cut(*cuts.cut(penalty), penalty)
        count = len(cut.starts)
        if len(few.starts) < count < len(many.starts):
            guess = penalty * (count / k) ** 3
        elif penalty == chord:  # every count between the two is as good at this penalty
            return _splice(few.starts, many.starts, k)
        else:
            guess = np.nan
            continue
        few, many = (cut, many) if count <= k else (few, cut)
    return few.starts


def _splice(few: np.ndarray, many: np.ndarray, k: int) -> np.ndarray:
    """k clusters from two optimal cuts, which can cross over where one's cluster holds the other's."""
    extra = k - len(few)
    # `many` is to give its clusters up to i + extra, and `few` those after i.
    inside = many[extra + 1 : k] <= few[1:]
    i = int(np.argmax(inside)) if inside.any() else len(few) - 1
    return np.concatenate([many[: i + extra + 1], few[i + 1 :]])

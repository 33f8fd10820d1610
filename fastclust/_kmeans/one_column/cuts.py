"""The cheapest way to cut sorted, weighted values into k clusters.

The least sum of squares is convex in the number of clusters. So with the right Lagrange penalty on each
cluster, the cheapest partition of all has just k, and finding it takes one pass. A few find the penalty.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..._kernels.kmeans.refine.optimal_1d import PenalizedCuts


class Cut(NamedTuple):
    starts: np.ndarray  # where each cluster begins among the sorted values
    cost: float
    least: np.ndarray  # for each place, what the values before it cost at the least, with the penalties
    penalty: float


def distinct(values: np.ndarray, weights: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The different values that have a weight, ascending, and those weights."""
    if weights is None:
        values, counts = np.unique(values, return_counts=True)
        return values, counts.astype(np.float64)
    order = values.argsort(kind="stable")  # which is quick where they are nearly sorted
    values = values[order]
    firsts = np.flatnonzero(np.diff(values, prepend=-np.inf))
    weights = np.add.reduceat(weights[order], firsts)
    return values[firsts[weights > 0]], weights[weights > 0]


def cluster_means(values: np.ndarray, weights: np.ndarray, starts: np.ndarray) -> np.ndarray:
    firsts = values[starts]
    offsets = weights * (values - np.repeat(firsts, np.diff(starts, append=len(values))))
    return firsts + np.add.reduceat(offsets, starts) / np.add.reduceat(weights, starts)


def best_cut(values: np.ndarray, weights: np.ndarray, k: int, guess: float | None) -> Cut:
    """Of more than k `distinct` values. `guess` is the penalty of a similar problem."""
    cuts, n = PenalizedCuts(values, weights), len(values)
    scatter = float(np.sum(weights * (values - np.average(values, weights=weights)) ** 2))
    few, many = (
        Cut(np.zeros(1, np.intp), scatter, values[:0], np.inf),
        Cut(np.arange(n), 0.0, values[:0], 0.0),
    )
    guess = guess or 5 * scatter / k**3  # right for a bell curve
    while len(few.starts) < k:
        chord = (few.cost - many.cost) / (len(many.starts) - len(few.starts))
        penalty = guess if many.penalty < guess < few.penalty else chord
        cut = Cut(*cuts.cut(penalty), penalty)
        count = len(cut.starts)
        if len(few.starts) < count < len(many.starts):
            guess = penalty * (count / k) ** 3
            few, many = (cut, many) if count <= k else (few, cut)
        elif penalty == chord:  # every count between the two is as good at this penalty
            return cut._replace(starts=_splice(few.starts, many.starts, k))
        else:
            guess = np.nan
    return few


def _splice(few: np.ndarray, many: np.ndarray, k: int) -> np.ndarray:
    """k clusters from two optimal cuts, which can cross over where one's cluster holds the other's."""
    extra = k - len(few)
    # `many` is to give its clusters up to i + extra, and `few` those after i.
    inside = many[extra + 1 : k] <= few[1:]
    i = int(np.argmax(inside)) if inside.any() else len(few) - 1
    return np.concatenate([many[: i + extra + 1], few[i + 1 :]])

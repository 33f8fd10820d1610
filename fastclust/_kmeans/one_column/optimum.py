"""The best centres, from all the values or from those that narrowing leaves."""

from __future__ import annotations

import numpy as np

from ..._core import routes
from ..._core.threads import ThreadPool
from ..._core.tuning import OneColumn
from ..problem.points import Points
from .cuts import best_cut, cluster_means, distinct
from .narrowing import group_count, narrowed

# Memory for the search, for each row.
ROW_BYTES = 120


def optimal_centers(points: Points, k: int, pool: ThreadPool) -> np.ndarray:
    long = None if points.rows.sparse else points.n >= OneColumn.ROWS_A_GROUP * group_count(k)
    if routes.choose("one column", narrowed=long, whole=True) == "narrowed":
        values, weights, penalty = narrowed(points, k, pool)
    else:
        (values, weights), penalty = distinct(points.pick(None).ravel(), points.weights), None
    if len(values) <= k:
        return np.resize(values, (k, 1))
    return cluster_means(values, weights, best_cut(values, weights, k, penalty).starts)[:, None]

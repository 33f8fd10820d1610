"""Single passes over the rows, for centres that do not move."""

from __future__ import annotations

from functools import partial

import numpy as np

from ..._core.threads import ThreadPool
from ..._kernels.distances.centers import Centers
from ..._kernels.kmeans.assign.center_distances import PANEL_CENTERS, TiledDistances
from ..problem.labels import no_labels, row_ranges
from ..problem.points import Points
from .choice import InSparseLanes, choose_search


def label_once(points: Points, centers: Centers, pool: ThreadPool) -> np.ndarray:
    labels = no_labels(points.n, pool)
    choose_search(points, centers, labels, pool, once=True).run(np.zeros(centers.k), pool)
    return labels


def row_rdists(
    points: Points, centers: Centers, labels: np.ndarray, pool: ThreadPool, start: int, stop: int
) -> np.ndarray:
    """The gap from each of these rows to the centre of its label."""
    gaps = np.empty(stop - start)
    pool.over(
        lambda first, last: centers.rdists(points.reader, labels, start + first, gaps[first:last]),
        len(gaps),
        points.distance_ns,
    )
    return gaps


def row_costs(
    points: Points, centers: Centers, labels: np.ndarray, pool: ThreadPool, start: int, stop: int
) -> np.ndarray:
    costs = row_rdists(points, centers, labels, pool, start, stop)
    if points.objective.root:
        np.sqrt(costs, out=costs)
    if points.weights is not None:
        costs *= points.weights[start:stop]
    return costs


def total_cost(points: Points, centers: Centers, labels: np.ndarray, pool: ThreadPool) -> float:
    total = 0.0
    for start, stop in row_ranges(points.n):
        total += float(np.add.reduce(row_costs(points, centers, labels, pool, start, stop)))
    return total


def all_rdists(points: Points, centers: Centers, pool: ThreadPool) -> np.ndarray:
    gaps, k, d = np.empty((points.n, centers.k)), centers.k, points.d
    if points.rows.sparse and points.rows.values.size > d:  # or packing the centres takes longer
        InSparseLanes(points, centers, no_labels(0, pool)).all_rdists(gaps, pool)
    elif not points.rows.sparse and 2 * k >= PANEL_CENTERS:
        tiles = TiledDistances(points.reader, centers)
        pool.over(tiles.pack, k, d, PANEL_CENTERS)
        pool.over(partial(tiles.all_rdists, gaps), points.n, k * (1 + 0.07 * d))
    else:
        pool.over(partial(centers.all_rdists, points.reader, gaps), points.n, k * points.distance_ns)
    return gaps

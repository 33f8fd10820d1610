"""Single passes over the rows, for centres that do not move. An rdist is a distance before any root."""

from __future__ import annotations

import math

import numpy as np

from ..._core.threads import ThreadPool
from ..._kernels.distances.centers import Centers, RowCosts
from ..problem.labels import no_labels
from ..problem.points import Points
from .brute_force import BruteForce
from .choice import choose_search


def label_once(points: Points, centers: Centers, pool: ThreadPool) -> np.ndarray:
    labels = no_labels(points.n, pool)
    choose_search(points, centers, labels, pool, once=True).run(np.zeros(centers.k), pool)
    return labels


def row_rdists(
    points: Points, centers: Centers, labels: np.ndarray, pool: ThreadPool, start: int, stop: int
) -> np.ndarray:
    """From each of these rows to the centre of its label."""
    rdists = np.empty(stop - start)
    pool.over(RowCosts(points.exact_reader, centers, labels, start, rdists), len(rdists), points.distance_ns)
    return rdists


def row_costs(
    points: Points, centers: Centers, labels: np.ndarray, pool: ThreadPool, start: int, stop: int
) -> np.ndarray:
    costs = np.empty(stop - start)
    step = RowCosts(points.exact_reader, centers, labels, start, costs, points.weights, points.objective.root)
    pool.over(step, len(costs), points.distance_ns)
    return costs


def total_cost(points: Points, centers: Centers, labels: np.ndarray, pool: ThreadPool) -> float:
    step = RowCosts(points.exact_reader, centers, labels, 0, None, points.weights, points.objective.root)
    return math.fsum(pool.over(step, points.n, points.distance_ns)[:, 0].tolist())


def all_rdists(points: Points, centers: Centers, pool: ThreadPool) -> np.ndarray:
    rdists = np.empty((points.n, centers.k))
    BruteForce(points, centers, None, rdists).run(None, pool)
    return rdists

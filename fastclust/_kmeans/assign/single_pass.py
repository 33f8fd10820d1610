"""Single passes over the rows, for centres that do not move."""

from __future__ import annotations

from functools import partial

import numpy as np

from ..._core.threads import Team
from ..._kernels.distances.centers import Centers
from ..._kernels.kmeans.assign.center_distances import PANEL_CENTERS, TiledGaps
from ..problem.labels import no_labels, row_ranges
from ..problem.points import Points
from .choice import InSparseLanes, choose_search


def label_once(points: Points, centers: Centers, team: Team) -> np.ndarray:
    labels = no_labels(points.n, team)
    choose_search(points, centers, labels, team, once=True).run(team)
    return labels


def row_gaps(
    points: Points, centers: Centers, labels: np.ndarray, team: Team, start: int, stop: int
) -> np.ndarray:
    """The gap from each of these rows to the centre of its label."""
    gaps = np.empty(stop - start)
    team.over(
        lambda first, last: centers.gaps(points.reader, labels, start + first, gaps[first:last]),
        len(gaps),
        points.gap_ns,
    )
    return gaps


def row_costs(
    points: Points, centers: Centers, labels: np.ndarray, team: Team, start: int, stop: int
) -> np.ndarray:
    costs = row_gaps(points, centers, labels, team, start, stop)
    if points.objective.root:
        np.sqrt(costs, out=costs)
    if points.weights is not None:
        costs *= points.weights[start:stop]
    return costs


def total_cost(points: Points, centers: Centers, labels: np.ndarray, team: Team) -> float:
    total = 0.0
    for start, stop in row_ranges(points.n):
        total += float(np.add.reduce(row_costs(points, centers, labels, team, start, stop)))
    return total


def all_gaps(points: Points, centers: Centers, team: Team) -> np.ndarray:
    gaps, k, d = np.empty((points.n, centers.k)), centers.k, points.d
    if points.rows.sparse and points.rows.values.size > d:  # or packing the centres takes longer
        InSparseLanes(points, centers, no_labels(0, team)).all_gaps(gaps, team)
    elif not points.rows.sparse and 2 * k >= PANEL_CENTERS:
        tiles = TiledGaps(points.reader, centers)
        team.over(tiles.pack, k, d, PANEL_CENTERS)
        team.over(partial(tiles.all_gaps, gaps), points.n, k * (1 + 0.07 * d))
    else:
        team.over(partial(centers.all_gaps, points.reader, gaps), points.n, k * points.gap_ns)
    return gaps

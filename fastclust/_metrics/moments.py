"""What the moments of a cluster tell about a row's mean distance to it.

A mean squared distance is that to the cluster's mean plus its variance. And since norms are convex, a mean
distance is at least the distance to the mean.

A Euclidean distance D also has E[D] >= E[D^2]^1.5 / E[D^4]^0.5, by Hoelder's inequality, and E[D^4] is
E[D^2]^2 + Var[D^2]. With g the row's offset from the mean and y a member's, D^2 = |g|^2 - 2 g.y + |y|^2, so

    Var[D^2] = 4 (g' C g - g . skew) + tail,  where C = E[y y'], skew = E[|y|^2 y] and tail = Var[|y|^2].

These are in units of the cluster's deviation, where fourth powers cannot underflow.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np

from .._core.tuning import Silhouette
from .._input.columns import group_moments
from .._input.rows import Rows
from .._kernels.distances.silhouette import ByMeans, NearClusters, Silhouettes
from .._kernels.distances.source import NormSource, Shape
from .._kernels.rows.row_reader import Gather
from .space import SQUARES, Space

# The share of a distance that the rounding of a mean may cost.
MOST_ERROR = 1e-12


class Moments:
    """Those of the points of `space`. Cluster c holds the rows `order[ends[c] : ends[c + 1]]`."""

    def __init__(self, space: Space, order: np.ndarray, ends: np.ndarray) -> None:
        self.space, self.order, self.ends = space, order, ends
        [rows], [self.reader] = space.parts, space.readers
        # Taken from a member, an offset rounds the mean only once.
        self.firsts = rows.dense(order[ends[:-1]], space.scale, space.unit)
        _, self.shifts, squares, *_ = group_moments(rows, self.reader, order, ends, self.firsts, space.pool)
        self.means, self.variances = self.firsts + self.shifts, squares.sum(axis=1) / np.diff(ends)
        self.rounding = 2.0**-52 * np.linalg.norm(self.means, 2 if space.norm == SQUARES else 1, axis=1)

    @property
    def suffice(self) -> bool:
        """Whether the means and variances give the mean distances themselves, up to a common factor."""
        blurred = (self.variances > 0) & (self.rounding > MOST_ERROR * np.sqrt(self.variances))
        return self.space.linear and not blurred.any()

    def by_means(self, found: Silhouettes) -> ByMeans:
        readers = self.reader, Rows(self.means, *self.means.shape).reader()
        return ByMeans(NormSource(readers, SQUARES, Shape.SUM), found, self.variances)

    def by_bounds(self, found: Silhouettes) -> Callable[[np.ndarray], NearClusters]:
        """A function from positions in the `order` to the step that settles them."""
        space, n, (k, d) = self.space, len(self.order), self.means.shape
        assert space.norm is not None
        points = np.empty((n + k, d))
        space.pool.over(Gather(self.reader, self.order, points), n, 5 + d)
        points[n:] = self.means
        higher = None
        if space.shape == Shape.ROOT and n >= Silhouette.ROWS_FOR_A_COVARIANCE * k * d:
            each = space.pool.map(partial(self._higher_moments, points), range(k), n * d * (3 + 0.05 * d))
            higher = [np.array(moment) for moment in zip(*each, strict=True)]
        return partial(NearClusters, NormSource(points, space.norm, space.shape), found, self, points, higher)

    def _higher_moments(self, points: np.ndarray, cluster: int) -> tuple[np.ndarray, np.ndarray, float]:
        """C as a lower triangle that gives the same g' C g, skew, and tail."""
        offsets = points[self.ends[cluster] : self.ends[cluster + 1]] - self.firsts[cluster]
        offsets -= self.shifts[cluster]
        offsets /= np.sqrt(self.variances[cluster]) or 1
        squares, covariance = np.einsum("ij,ij->i", offsets, offsets), offsets.T @ offsets / len(offsets)
        return np.tril(covariance) + np.tril(covariance, -1), squares @ offsets / len(offsets), squares.var()

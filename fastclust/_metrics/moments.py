"""What the moments of a cluster tell about a row's mean distance to it."""

from __future__ import annotations

import numpy as np

from .._kernels.distances.source import NormSource, Shape
from .space import SQUARES, Space

# A covariance pays for clusters of this many rows a column: the silhouettes of bench/test_distances.py.
ROWS_FOR_A_COVARIANCE = 24
# The share of a distance that the rounding of a mean may cost.
MOST_ERROR = 1e-12


class Moments:
    """The points of `space` in this `order`, in which cluster c runs from `ends[c]` to `ends[c + 1]`.

    The items of `source` are those points and then the clusters' means.
    """

    def __init__(self, space: Space, order: np.ndarray, ends: np.ndarray) -> None:
        assert space.points is not None and space.norm is not None
        n, d, k = len(order), space.points.shape[1], len(ends) - 1
        self.linear, self.points = space.linear, np.empty((n + k, d))
        self.means, self.variances = self.points[n:], np.empty(k)
        self.fourth_order = space.shape == Shape.ROOT and n >= ROWS_FOR_A_COVARIANCE * k * d
        if self.fourth_order:
            self.covariances, self.skews, self.tails = (
                np.empty((k, d, d)),
                np.empty((k, 1, d)),
                np.empty((k, 1)),
            )
        space.points.take(order, 0, self.points[:n], "clip")
        for cluster, members in enumerate(np.split(self.points[:n], ends[1:-1])):
            self._describe(cluster, members)
        self.mean_items = np.arange(n, n + k, dtype=np.int64)
        self.rounding = 2.0**-52 * np.linalg.norm(self.means, 2 if space.norm == SQUARES else 1, axis=1)
        self.source = NormSource(self.points, space.norm, Shape.SUM if self.linear else space.shape)

    def _describe(self, cluster: int, members: np.ndarray) -> None:
        offsets = members - members[0]  # so that an offset rounds the mean only once
        shift = np.einsum("ij->j", offsets) / len(offsets)
        offsets -= shift
        squares = np.einsum("ij,ij->i", offsets, offsets)
        self.means[cluster], self.variances[cluster] = members[0] + shift, squares.sum() / len(offsets)
        if self.fourth_order:  # in units of the cluster's deviation, where fourth powers cannot underflow
            unit = self.variances[cluster] or 1
            offsets, squares = offsets / np.sqrt(unit), squares / unit
            self.covariances[cluster] = offsets.T @ offsets / len(offsets)
            self.skews[cluster], self.tails[cluster] = squares @ offsets / len(offsets), squares.var()

    @property
    def exact(self) -> bool:
        """Whether `bounds` gives the mean distances themselves, up to a common factor."""
        blurred = (self.variances > 0) & (self.rounding > MOST_ERROR * np.sqrt(self.variances))
        return self.linear and not blurred.any()

    def bounds(self, rows: np.ndarray) -> np.ndarray:
        """Lower bounds of the mean distances of each cluster to these rows.

        A mean squared distance is that to the mean plus the variance. And since norms are convex, a mean
        distance is at least the distance to the mean.
        """
        to_means = self.source.block(self.mean_items, rows)
        if self.linear:
            return to_means + self.variances[:, None]
        if self.fourth_order:
            to_means = np.fmax(to_means, self._hoelder_bounds(rows, to_means))
        return to_means - self.rounding[:, None]

    def _hoelder_bounds(self, rows: np.ndarray, to_means: np.ndarray) -> np.ndarray:
        """E[d] is at least E[d^2]^1.5 / E[d^4]^0.5. NaN for a variance of 0, or if powers overflow."""
        with np.errstate(all="ignore"):
            deviations = np.sqrt(self.variances)[:, None]
            offsets = (self.points[rows] - self.means[:, None]) / deviations[:, None]
            squares = (to_means / deviations) ** 2 + 1
            scatter = (
                4 * np.einsum("krj,krj->kr", offsets @ self.covariances - self.skews, offsets) + self.tails
            )
            bounds = deviations * np.sqrt(squares / (1 + scatter / squares / squares))
        return np.where(bounds < np.inf, bounds, np.nan)

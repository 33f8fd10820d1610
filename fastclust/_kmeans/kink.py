"""Finding the kinks in a curve of k-means costs.

Without clusters, log cost falls steadily with log k. A kink is a k where that slope drops. Elongated or
box-shaped data has faint kinks too, so a faint one counts only if few rows lie between its clusters.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

MOST_CANDIDATES = 3
# Slopes are taken over a factor of k on each side. After the kink that is at least a few more clusters.
WINDOW = 1.25
CLUSTERS_AFTER = 3
# A search may end as high as the best fit with this share fewer clusters. That must not look like a kink.
SEARCH_NOISE = 0.015
# How many times steeper the curve must be before a clear kink, between empty borders and crowded ones.
# Uniform boxes reach 2.2 where k fits their corners.
LEAST_DROP = 1.25
MOST_DROP = 3.0
# A row is near a border if it lies within this share of the way from there to its centre.
BORDER = 1 / 3
REPEATED_ROWS_SILHOUETTE = 0.75


class Candidate(NamedTuple):
    """A number of clusters, and how clearly the costs point to it. A strength from 1 up is clear."""

    k: int
    strength: float


def rank_kinks(
    ks: np.ndarray, costs: np.ndarray, silhouettes: np.ndarray, crowdings: np.ndarray
) -> tuple[Candidate, ...]:
    """The strongest kinks. The ends of the curve are none, unless the cost reaches 0 there."""
    positive = int(np.count_nonzero(costs))
    # The drop that is needed rises steeply as crowding nears 1. Kinks from shape alone fade as k grows.
    needed = np.minimum(LEAST_DROP + 10 * crowdings**6 / ks**1.3, MOST_DROP)
    found = [
        Candidate(int(ks[i]), float(_slope_ratio(ks[:positive], costs[:positive], i) / needed[i]))
        for i in range(1, positive - 1)
    ]
    if 0 < positive < len(ks) and silhouettes[positive] > REPEATED_ROWS_SILHOUETTE:
        found.append(Candidate(int(ks[positive]), np.inf))  # few different rows, each of them many times
    return tuple(sorted(found, key=lambda candidate: -candidate.strength)[:MOST_CANDIDATES])


def _slope_ratio(ks: np.ndarray, costs: np.ndarray, i: int) -> float:
    """How many times steeper the curve is before place i than after it, at the least."""
    k = ks[i]
    first = max(int(ks.searchsorted(k / WINDOW, "right")) - 1, 0)
    last = max(int(ks.searchsorted(max(WINDOW * k, min(k + CLUSTERS_AFTER, 2 * k)), "right")) - 1, i + 1)
    fall_before, fall_after = -np.diff(np.log(costs[[first, i, last]]))
    span_before, span_after = np.diff(np.log(ks[[first, i, last]]))
    last_step = np.log(costs[i - 1] / costs[i]) / np.log(k / ks[i - 1])  # or a kink would echo in the next k
    before = min(fall_before / span_before, last_step)
    after = (fall_after + SEARCH_NOISE * before) / span_after
    return before / after if before > 0 else 0.0


def crowding(rdists: np.ndarray, labels: np.ndarray, weights: np.ndarray) -> float:
    """How crowded the borders between clusters are: near 0 if empty, and about 1 or more without clusters.

    `rdists` are those of whole clusters' rows, sorted by label, from all k centres. The difference of two
    squared distances is linear in the row: 0 on their border, and at a centre the mean over its rows.
    """
    rows, k = np.arange(len(labels)), rdists.shape[1]
    margins = rdists - rdists[rows, labels][:, None]
    margins[rows, labels] = np.inf
    runners_up = margins.argmin(axis=1)
    _, starts, clusters = np.unique(labels, return_index=True, return_inverse=True)
    at_centers = (
        np.add.reduceat(margins * weights[:, None], starts) / np.add.reduceat(weights, starts)[:, None]
    )
    near = margins[rows, runners_up] <= BORDER * at_centers[clusters, runners_up]
    chance = BORDER * (k - 1) / k  # on an evenly filled line
    standard_error = np.sqrt(chance * (1 - chance) / len(rows))
    return float((np.average(near, weights=weights) + standard_error) / chance)

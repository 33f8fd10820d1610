"""Finding the kink in a curve of k-means costs."""

from __future__ import annotations

import numpy as np

from .problem.objective import Objective

# The curve after a kink is judged by the steepest of this many steps.
STEPS_AFTER = 3
# How many times steeper it must be before. Uniform boxes reach 2.2 where k fits their corners, so a fainter
# kink counts only if its clusters also stand apart. The overlapping clusters of the S4 set give 1.6.
CLEAR = 3.0
FAINT = 1.3


def suggest_k(ks: np.ndarray, costs: np.ndarray, silhouettes: np.ndarray, objective: Objective) -> int | None:
    """The k after which the slope of log cost against log k drops most, if that stands out.

    Without clusters that slope is steady, near 2 / dimensions for squared distances.
    """
    if costs[-1] == 0:
        first = int(np.argmin(costs))
        if first > 0 and silhouettes[first] > 0.75:  # few different rows, each of them many times
            return int(ks[first])
        ks, costs = ks[:first], costs[:first]
    slopes = -np.diff(np.log(costs)) / np.diff(np.log(ks)) * 2 / objective.degree
    if objective.unit:  # cosine distances are squares
        silhouettes = 1 - np.sqrt(np.maximum(1 - silhouettes, 0))
    best, sharpest = None, FAINT
    for i in range(1, len(slopes)):
        after = max(slopes[i : i + STEPS_AFTER].max(), 1e-9)
        sharpness = slopes[i - 1] / after
        if sharpness > sharpest and (sharpness > CLEAR or silhouettes[i] > _silhouette_by_chance(after)):
            best, sharpest = int(ks[i]), sharpness
    return best


def _silhouette_by_chance(slope: float) -> float:
    """A little above what uniform and Gaussian rows with this slope reach, in 1 to 20 columns."""
    return 0.47 * slope**0.6

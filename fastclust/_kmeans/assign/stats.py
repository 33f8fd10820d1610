"""What a search for the nearest centres did."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class SearchStats(NamedTuple):
    moved: float  # rows whose label changed
    filtered: float  # pairs of a row and a centre that were scored in low precision
    decided: float  # pairs that then needed float64
    ties: float  # not 0 if some row is equally near to two nearest centres


def total_stats(tasks: np.ndarray) -> SearchStats:
    """From a row for each task, as `write_stats` leaves it."""
    return SearchStats._make((tasks[0] if len(tasks) == 1 else np.add.reduce(tasks)).tolist())

"""What a search for the nearest centres did."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np


class SearchStats(NamedTuple):
    """The numbers are the totals of what `write_stats` leaves in each task."""

    moved: float  # rows whose label changed
    filtered: float  # pairs of a row and a centre that were scored in low precision
    decided: float  # pairs that then needed float64
    ties: float  # not 0 if some row is equally near to two nearest centres
    touched: np.ndarray | None = None  # as in `Assigner`

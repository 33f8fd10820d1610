"""The assignment step, as Lloyd's loop sees it: labels for given centres. It knows nothing of sums."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from ..._kernels.distances.centers import Centers


class Moves(NamedTuple):
    """What changed since the last assignment."""

    rows: int  # how many have another label
    tied: bool  # False if no row is equally near to two nearest centres
    shifts: np.ndarray  # how far each centre went: 0 if it has the same bits, and at first


class Assigner(Protocol):
    """`choice.NearestCenters` is the usual one. From the first `assign` on, each attribute is one object."""

    labels: np.ndarray  # int32
    centers: Centers

    def assign(self, centers: np.ndarray) -> Moves:
        """Copy these centres, and update the labels in place."""

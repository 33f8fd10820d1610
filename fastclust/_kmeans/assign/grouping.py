"""An order of the centres in which near ones lie together, so that they can share a bound or a block."""

from __future__ import annotations

import numpy as np

from ..._core.threads import ThreadPool
from ..._input.rows import Rows
from ..._kernels.distances.centers import Centers, RowCosts


def grouped(centers: Centers, size: int, pool: ThreadPool, chained: bool = False) -> np.ndarray:
    """Each group of `size` is a seed and the nearest of the centres that are left.

    A `chained` seed is near the group before. Otherwise it is far, which leaves no scattered last group.
    """
    k, d = centers.k, centers.d
    order, seeds, rdists = np.arange(k, dtype=np.int32), np.zeros(k, np.int32), np.zeros(k)
    from_seed = RowCosts(Rows(centers.array, k, d).reader(), centers, seeds, 0, rdists)
    for first in range(0, k - size, size):
        left = order[first:]
        seeds[:] = left[0 if chained else rdists[left].argmax()]
        pool.over(from_seed, k, 4 + d / 4)
        left[:] = left[rdists[left].argpartition(size)]
    return order

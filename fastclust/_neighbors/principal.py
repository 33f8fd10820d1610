"""The leading principal axes of some rows, for a filter that reads only part of each row.

The axes change which pairs reach float64, and never a result. So it does no harm that BLAS rounds differently
on other numbers of threads.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from .._core.tuning import Principal
from .._kernels.filters.filter import Filter
from .._kernels.filters.filter_int import HAS_INT8
from .._kernels.filters.filter_principal import REMAINDER_COLUMNS, PrincipalFilter
from .filters import Frame

WIDTH_STEP = 32


def has_axes(d: int) -> bool:
    return HAS_INT8 and 2 * WIDTH_STEP <= d <= Principal.MOST_COLUMNS


def axes_ns(d: int) -> float:
    """About what `PrincipalAxes` takes. Most of it is on one thread."""
    return Principal.CUBE_NS * d**3


class PrincipalAxes:
    """`pick` gives some of the n rows in float64."""

    def __init__(self, pick: Callable[[np.ndarray], np.ndarray], n: int, frame: Frame) -> None:
        self._frame, d = frame, len(frame.origin)
        count = min(n, Principal.SAMPLE_ROWS_A_COLUMN * d)
        sample = pick(np.arange(count) * n // count)
        sample -= frame.origin
        # Values are near 1 in the frame, and a few far rows must not take the axes for themselves.
        rows = np.clip(sample, -8 / frame.scale, 8 / frame.scale, out=sample)
        rows *= frame.scale
        rows = rows.astype(np.float32)
        variances, axes = np.linalg.eigh((rows.T @ rows).astype(np.float64) / count)
        self._axes = axes.T[::-1]
        self._left_out = np.cumsum(variances.clip(0))[::-1]  # by each number of axes

    def widths(self, shares: tuple[float, ...] = Principal.WIDTH_SHARES) -> list[int]:
        """The lengths of short rows that hold enough of the variance to be worth a try, shortest first."""
        d = len(self._axes)
        widths = {max(round(d * share / WIDTH_STEP), 1) * WIDTH_STEP for share in shares}
        most = Principal.MOST_LEFT_OUT * self._left_out[0]
        return [width for width in sorted(widths) if self._left_out[width - REMAINDER_COLUMNS] <= most]

    def filter(self, width: int) -> Filter:
        count = width - REMAINDER_COLUMNS
        # Bytes have one step for all columns, so an orthogonal cosine transform evens out their variances.
        halves = np.arange(count) + 0.5
        mixing = np.sqrt(2 / count) * np.cos(np.pi / count * np.outer(halves, halves))
        remainder = np.sqrt(self._left_out[count])
        return PrincipalFilter(*self._frame, mixing @ self._axes[:count], remainder)

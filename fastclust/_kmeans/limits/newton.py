"""Newton's method on the prices, whose passes over the rows all threads share.

It leaves few rows to the exact transport, which moves them one at a time on one thread. It does poorly where
the loads jump, as among equal rows or far groups, and then soon gives up.
"""

from __future__ import annotations

import math

import numpy as np

from ..._core.tuning import SizeLimits
from ..._kernels.kmeans.limits.price_step import PriceStep
from .labeling import Labeling, Standing

# A step is kept unless the excess grows by more than the first factor. It gains if that falls by the second.
KEPT, GAINED = 1.05, 0.7
FIRST_RADIUS = 4
# A try ends after so many rounds without a gain. A step that is not kept counts as the second number, so that
# one alone ends a try that follows a failure.
MOST_IDLE, IDLE_IF_UNDONE = 12, 4


class Newton:
    """Remembers, from one assignment to the next, the widths of the borders and where it has failed."""

    def __init__(self, k: int) -> None:
        self.widths = np.zeros(k)  # until they are needed
        self._failed = False
        self._rests: dict[int, tuple[int, int]] = {}  # by stride: the turns left to sit out, and all of those

    def approach(self, labeling: Labeling, enough: float) -> None:
        """Change the prices until the excess is below `enough` rows, or the transport would be quicker."""
        move_ns = SizeLimits.PATIENCE * labeling.costs.move_ns / labeling.stride
        # Chance leaves about a row for each cluster that is at a limit.
        noise = np.count_nonzero(labeling.now.prices) * labeling.stride
        enough = max(enough, noise + _round_ns(labeling, 0) / move_ns)
        if (first_excess := labeling.now.excess) <= enough:
            return
        left, rest = self._rests.get(labeling.stride, (0, 0))
        if left:
            self._rests[labeling.stride] = left - 1, rest
            return
        if _find_widths(labeling):
            _descend(labeling, enough, move_ns, IDLE_IF_UNDONE if self._failed else MOST_IDLE)
        if labeling.now.excess <= max(first_excess / 2, enough):
            self._rests[labeling.stride], self.widths, self._failed = (0, 0), labeling.now.widths, False
            return
        # It rests ever longer after failures, and most if it gained nothing. After two, on all rows too.
        rest = 4 * rest + 3 if labeling.now.excess > GAINED * first_excess else 2 * rest + 1
        self._rests[labeling.stride] = rest, rest
        if self._failed:
            self._rests[1] = max(self._rests.get(1, (0, 0)), (rest, rest))
        self.widths, self._failed = 0 * self.widths, True  # The widths may have been the cause.


def _find_widths(labeling: Labeling) -> bool:
    if not labeling.now.widths.any():
        gaps = labeling.search.gaps(500)
        if not len(gaps := np.sort(gaps[(gaps > 0) & (gaps < np.inf)])):
            return False
        labeling.follow(labeling.now.prices, np.full(len(labeling.now.prices), gaps[len(gaps) // 3]))
    return True


def _descend(labeling: Labeling, enough: float, move_ns: float, most_idle: int) -> None:
    """The radius of the steps grows while they are kept, and shrinks when one is undone."""
    base, radius = labeling.now, float(FIRST_RADIUS)
    last_gain, idle, idle_ns, round_ns = base.excess, 0, 0.0, 0.0
    while base.excess > enough and idle < most_idle and idle_ns + round_ns < base.excess * move_ns:
        step, used = _step_from(base, radius, labeling)
        if not 0 < used < math.inf:
            break
        scored = labeling.follow(step.prices, step.widths)
        if labeling.now.excess <= KEPT * base.excess:
            base, radius, idle = labeling.now, 2 * radius, idle + 1
        else:
            radius, idle = min(radius / 4, used), idle + IDLE_IF_UNDONE
        round_ns = _round_ns(labeling, scored)
        idle_ns += round_ns
        if base.excess < GAINED * last_gain:
            last_gain, idle, idle_ns = base.excess, 0, 0.0
    if labeling.now.excess > base.excess + enough:
        labeling.follow(base.prices, base.widths)


def _step_from(base: Standing, radius: float, labeling: Labeling) -> tuple[PriceStep, float]:
    low, high, _, total = labeling.costs.limits
    row = total / labeling.size
    step = PriceStep(base.prices, base.loads, base.widths, base.borders, low, high, radius, row)
    return step, labeling.costs.pool.over(step, 1, 0).item()


def _round_ns(labeling: Labeling, scored: float) -> float:
    """Of a round that scores so many rows. The true number of threads must not decide among ties."""
    shared_ns = 2 * labeling.size + scored * labeling.costs.row_ns
    return SizeLimits.ROUND_NS + 4 * labeling.costs.centers.k**2 + shared_ns / SizeLimits.THREADS

"""Sets up the low-precision filters of _kernels/filters, for k-means and for neighbours alike."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from .._core.threads import ThreadPool
from .._kernels.filters.filter import PANEL_WIDTH, Codes, Filter, Float32Filter, Float64Filter, Panels
from .._kernels.filters.filter_int import HAS_INT8, MOST_COLUMNS, Int8Filter, Int16Filter
from .._kernels.rows.row_reader import RowReader

FLOAT32_COLUMNS = 2**18  # `product_slack` holds up to here


class Frame(NamedTuple):
    """An origin and a scale in which a usual row has a size near 1, whatever a few far ones have."""

    origin: np.ndarray
    scale: float


def find_frame(pick: Callable[[list[int]], np.ndarray], n: int, magnitude: float) -> Frame:
    """`pick` gives some of the n rows in float64, and none holds a value above `magnitude`."""
    count = 3 if n < 400 else 9 if n < 2000 else 27
    origin = sample = pick([n * i // count for i in range(count)])
    while len(origin) > 1:  # medians of three, and of three of those: on wide rows a sort takes far longer
        a, b, c = origin.reshape(3, len(origin) // 3, -1)
        origin = np.maximum(np.minimum(a, b), np.minimum(np.maximum(a, b), c))
    size = sorted(np.abs(sample - origin).max(axis=1).tolist())[count // 2]
    return Frame(origin[0], inverse_power_of_two(size or magnitude / 2**30))


def inverse_power_of_two(size: float) -> float:
    """About `1 / size`, but safe to square."""
    return math.ldexp(1.0, min(max(-math.frexp(size)[1], -480), 480))


def serving_filters(d: int, manhattan: bool = False) -> list[str]:
    """The filters whose bounds hold for dense rows of d columns, from the quickest to the finest."""
    if manhattan or d > FLOAT32_COLUMNS:
        return ["float64"]
    if d > MOST_COLUMNS:
        return ["float32", "float64"]
    return ["int8", "int16", "float32", "float64"] if HAS_INT8 else ["int16", "float32", "float64"]


def new_filter(name: str, frame: Frame, manhattan: bool = False) -> Filter:
    if name == "float64":
        return Float64Filter(*frame, manhattan)
    return {"int8": Int8Filter, "int16": Int16Filter, "float32": Float32Filter}[name](*frame)


def encode_all(filter: Filter, reader: RowReader, n: int, row_size: float, pool: ThreadPool) -> Codes:
    codes = Codes(filter, reader, kept=True)
    # Two threads that are the first to touch one huge page both clear it, so a task fills one if it can.
    pool.over(codes, n, 20 + 1.5 * row_size, min(2**21 // filter.stride, n // 64) + 1)
    return codes


def fill_panels(panels: Panels, pool: ThreadPool) -> Panels:
    pool.over(panels, panels.count, 20 + panels.filter.d, PANEL_WIDTH)
    return panels

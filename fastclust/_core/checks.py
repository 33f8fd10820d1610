"""Checks of arguments other than the rows. Each error names its argument."""

from __future__ import annotations

import math
import numbers
from collections.abc import Collection
from typing import Any

import numpy as np


def check_int(name: str, value: Any, lowest: int) -> int:
    if isinstance(value, bool) or not isinstance(value, (int, np.integer)):
        raise TypeError(f"{name} must be an integer, not {value!r}")
    if value < lowest:
        raise ValueError(f"{name} must be at least {lowest}, not {value}")
    return int(value)


def check_number(name: str, value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, (float, numbers.Real)):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if math.isnan(value) or value < 0:
        raise ValueError(f"{name} must be at least 0, not {value}")
    return float(value)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, (bool, np.bool_)):
        raise TypeError(f"{name} must be True or False, not {value!r}")
    return bool(value)


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def check_weights(weights: Any, n: int, first_row: int | None = None) -> np.ndarray | None:
    """A finite float64, 0 or more, for each of `n` rows. Only a block, from `first_row`, may be all zero."""
    if weights is None:
        return None
    values = np.asarray(weights)
    if values.dtype.kind not in "biuf" or np.ma.is_masked(weights):
        raise TypeError(f"weights must be real numbers with none missing, not {values.dtype} values")
    if values.shape != (n,):
        raise ValueError(f"weights must have shape ({n},), one for each row, not {values.shape}")
    values = np.require(values, np.float64, ["C", "A"])
    if not (values.min() >= 0 and values.max() < math.inf):
        row = np.argmin((values >= 0) & np.isfinite(values))
        raise ValueError(
            f"weights must be finite and not negative, but row {row + (first_row or 0)} has {values[row]}"
        )
    if first_row is None and not values.any():
        raise ValueError("weights are all zero")
    return values

"""Names of rows and columns as values that JSON can hold."""

from __future__ import annotations

from datetime import date, datetime
from typing import Any

import numpy as np


def to_json(name: Any) -> Any:
    if name is None or isinstance(name, (str, int, float)):
        return name
    if isinstance(name, (tuple, list)):
        return [to_json(part) for part in name]
    if isinstance(name, (np.integer, np.bool_, np.float32)) and not isinstance(name, np.timedelta64):
        return name.item()
    # pandas has dates that Python lacks: NaT, which is not equal to itself, and those with nanoseconds.
    if isinstance(name, date) and name == name and not getattr(name, "nanosecond", 0):
        return {"datetime" if isinstance(name, datetime) else "date": name.isoformat()}
    return str(name)


def from_json(name: Any) -> Any:
    if isinstance(name, dict):
        if "date" in name:
            return date.fromisoformat(name["date"])
        return datetime.fromisoformat(name.get("datetime", ""))
    return tuple(map(from_json, name)) if isinstance(name, list) else name

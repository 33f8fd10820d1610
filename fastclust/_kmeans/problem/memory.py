"""The memory that a run needs, which is checked before it starts."""

from __future__ import annotations

from .units import Units

# Float64 arrays of the centres' size that are held at once. A search holds so many times as much.
CENTER_COPIES = {"mean": 6, "median": 6, "geometric median": 12}
SEARCH_FACTOR = 1.6
# Labels, seeding's costs and the least bounds. What a search keeps beyond that is cut to the memory left.
ROW_BYTES = 24


def run_bytes(local_rows: int, d: int, k: int, units: Units, searching: bool) -> float:
    copies = CENTER_COPIES[units.objective.center_kind] * (SEARCH_FACTOR if searching else 1)
    width = d if units.used is None else int(units.used.sum())
    returned = 2 * (d - width) + (0 if units.scaling is None else 2 * d)  # copies in the user's columns
    return ROW_BYTES * local_rows + 8 * k * (copies * width + returned)

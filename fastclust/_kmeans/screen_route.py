"""The search that keeps the centres in lanes, and bounds for each row. It serves any shape."""

from __future__ import annotations

import math

import numpy as np

from .._kernels import byte_screen
from .._kernels.bounds import MOST_GROUPS, BoundedSearch
from .._kernels.centers import Centers
from .._kernels.screen import PANEL_WIDTH, DirectScreen, FloatScreen, InPlaceScreen, Screen
from .._kernels.sparse_screen import SparseScreen
from .._threads import Team
from .effort import Effort, combined
from .points import Points

# Set by the sweep in bench/test_kmeans_sweep.py.
BYTE_COLUMNS = 24
BYTE_ROWS = 1000
BYTE_CENTERS = 128  # from here rounding a row pays even for one search
GROUP_COLUMNS = 32  # a group holds panels enough for this many columns
PROBE_ROWS = 384


def screen_kinds(points: Points, k: int, once: bool) -> list[type[Screen]]:
    """The screens that serve these rows, from the quickest to the finest."""
    if points.rows.sparse:
        return [SparseScreen]
    if points.objective.manhattan or points.d > 2**18:
        return [DirectScreen]
    floats = InPlaceScreen if _reads_in_place(points) else FloatScreen
    bytes_pay = byte_screen.SPEEDUP and BYTE_COLUMNS <= points.d <= byte_screen.MOST_COLUMNS
    kept = not once and points.d + 48 <= points.spare_row_bytes and points.n >= BYTE_ROWS
    if bytes_pay and (k >= BYTE_CENTERS or (kept and (floats is FloatScreen or k > PANEL_WIDTH))):
        return [byte_screen.ByteScreen, floats, DirectScreen]
    return [floats, DirectScreen]


def _reads_in_place(points: Points) -> bool:
    origin, scale = points.frame()
    in_range = 1e-8 < scale < 1e8 and points.units.magnitude * scale < 1e6
    return points.reader.plain_float32 and in_range and not origin.any()


def keep_codes(points: Points, screen: Screen, team: Team) -> int:
    """Encode the rows once for all runs, if that saves time and fits. Returns the bytes kept for a row."""
    compact = isinstance(screen, (byte_screen.ByteScreen, InPlaceScreen))
    if not compact or screen.stride + 8 > points.spare_row_bytes:
        return 0

    def encode() -> np.ndarray:
        if isinstance(screen, byte_screen.ByteScreen):
            points.forget("runs")  # there is room for one packing
        codes = np.empty((points.n, screen.stride), np.uint8)
        team.over(lambda start, stop: screen.encode_rows(codes, start, stop), points.n, 3 * points.gap_ns)
        return codes

    screen.use_codes(points.shared(type(screen), encode))
    return screen.stride


class ThroughScreens:
    def __init__(self, points: Points, centers: Centers, labels: np.ndarray, team: Team, once: bool) -> None:
        self._points, self._centers, self._fresh = points, centers, True
        self._kinds = screen_kinds(points, centers.k, once)
        self._slots = np.arange(centers.k, dtype=np.int32)
        screen = self._new_screen()
        kept = 0 if once else keep_codes(points, screen, team)
        groups, width = _grouping(points, centers.k, 0 if once else points.spare_row_bytes - kept)
        self._bounded = groups > 0
        if groups > 1:
            self._slots[:] = centers.grouped(width)
        self._kernel = BoundedSearch(screen, labels, groups, width)
        self._screened = float(points.n * centers.k)

    def run(self, team: Team) -> Effort:
        kernel, n, efforts, done = self._kernel, self._points.n, [], 0
        self._pack(team, moved_only=not self._fresh)
        if not self._fresh:
            kernel.note_shifts()
        # A few rows go first, so that a blunt screen is given up before it has cost a whole search.
        while len(self._kinds) > 1 and n - done > 8 * PROBE_ROWS and self._screened > n * self._centers.k / 2:
            efforts.append(kernel.search(self._fresh, done, done + PROBE_ROWS))
            done += PROBE_ROWS
            if not self._sharpen(efforts[-1], team):
                break
        # A search can take many times as long as the last, and a task must still be short.
        pairs = max(self._screened / n, self._centers.k / 8)
        row_ns = 5 + pairs * (0.3 + self._points.gap_ns / 12)
        efforts += team.over(
            lambda start, stop: kernel.search(self._fresh, done + start, done + stop), n - done, row_ns
        )
        effort = combined(efforts)
        self._fresh, self._screened = not self._bounded, effort["screened"]
        if self._bounded and effort["decided"] > n:
            self._sharpen(effort, team)
        return effort

    def is_blunt(self, effort: Effort) -> bool:
        return False  # it has finer screens of its own

    def _sharpen(self, effort: Effort, team: Team) -> bool:
        """Go on to the next screen if deciding took longer than that screen would add."""
        if len(self._kinds) == 1:
            return False
        d = self._points.d
        finer_ns = d * (0.35 if issubclass(self._kinds[1], FloatScreen) else 1.2) / PANEL_WIDTH
        if effort["decided"] * (10 + 0.2 * d) <= 0.7 * effort["screened"] * finer_ns:
            return False
        self._points.forget(self._kinds.pop(0))
        self._kernel.screen = self._new_screen()
        if self._bounded:
            keep_codes(self._points, self._kernel.screen, team)
        self._pack(team, moved_only=False)
        return True

    def _new_screen(self) -> Screen:
        return self._kinds[0](self._points.reader, self._centers, self._slots, *self._points.frame())

    def _pack(self, team: Team, moved_only: bool) -> None:
        pack = self._kernel.screen.pack_centers
        k, d = self._centers.k, self._centers.d
        team.over(lambda first, last: pack(moved_only, first, last), k, 20 + 1.5 * d, PANEL_WIDTH)


def _grouping(points: Points, k: int, row_bytes: float) -> tuple[int, int]:
    """How many lower bounds a row keeps within `row_bytes`, and the slots that each covers."""
    panels = math.ceil(k / PANEL_WIDTH)
    most = min(int(row_bytes) // 4 - 1, MOST_GROUPS)
    if most < 1:
        return 0, panels * PANEL_WIDTH
    each = max(math.ceil(panels / most), round(GROUP_COLUMNS / max(points.rows.row_size, 1)))
    return math.ceil(panels / each), each * PANEL_WIDTH

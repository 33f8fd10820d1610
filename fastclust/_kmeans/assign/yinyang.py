"""The search that keeps the centres in lanes, and bounds for each row. It serves any shape."""

from __future__ import annotations

import math
from functools import partial

import numpy as np

from ..._core.threads import Team
from ..._kernels.distances.centers import Centers
from ..._kernels.filters.filter import PANEL_WIDTH, DirectScreen, FloatScreen, InPlaceScreen, Screen
from ..._kernels.filters.filter_int8 import MOST_COLUMNS, SPEEDUP, ByteScreen
from ..._kernels.filters.filter_int16 import ShortScreen
from ..._kernels.filters.filter_sparse import SparseScreen
from ..._kernels.kmeans.assign.yinyang import MOST_GROUPS, BoundedSearch
from ..problem.points import Points
from .stats import Effort, combined

# Set by the sweep in bench/test_kmeans_sweep.py.
ROUNDED_COLUMNS = 24
ROUNDED_ROWS = 1000
ROUNDED_CENTERS = 128  # from here it pays to round a row anew for each search
ROUNDED_CENTERS_ONCE = 56  # the same for a single search, which has no bounds to skip centres by
GROUP_COLUMNS = 32  # a group holds panels enough for this many columns
PROBE_ROWS = 384
PROBED_WORK = 3e6  # rows times centres times columns
# What a screen adds to the time of the one before it, for a column of a row against a panel.
ADDED_NS = {ShortScreen: 0.1, FloatScreen: 0.3, InPlaceScreen: 0.3, DirectScreen: 1.2}
ENCODING_NS = 0.8  # for a column of a row


def screen_kinds(points: Points, k: int, once: bool) -> list[type[Screen]]:
    """The screens that serve these rows, from the quickest to the finest."""
    if points.rows.sparse:
        return [SparseScreen]
    if points.objective.manhattan or points.d > 2**18:
        return [DirectScreen]
    floats = InPlaceScreen if _reads_in_place(points) else FloatScreen
    kinds: list[type[Screen]] = [floats, DirectScreen]
    if ROUNDED_COLUMNS <= points.d <= MOST_COLUMNS:
        if _rounding_pays(points, k, once, 2):
            kinds.insert(0, ShortScreen)
        # Without dot products, bytes are hardly quicker than 16 bits, and leave more in doubt.
        outdone = SPEEDUP < 4 and k < ROUNDED_CENTERS and kinds[0] is ShortScreen
        if SPEEDUP and not outdone and _rounding_pays(points, k, once, 1):
            kinds.insert(0, ByteScreen)
    return kinds


def _rounding_pays(points: Points, k: int, once: bool, value_bytes: int) -> bool:
    kept = not once and value_bytes * points.d + 48 <= points.spare_row_bytes and points.n >= ROUNDED_ROWS
    if kept and (k > PANEL_WIDTH or not _reads_in_place(points)):
        return True
    return k >= (ROUNDED_CENTERS_ONCE if once else ROUNDED_CENTERS)


def _reads_in_place(points: Points) -> bool:
    frame = points.frame()
    in_range = 1e-8 < frame.scale < 1e8 and points.units.magnitude * frame.scale < 1e6
    return points.reader.plain_float32 and in_range and frame.near_zero


def new_screen(kind: type[Screen], points: Points, centers: Centers, slots: np.ndarray) -> Screen:
    origin, scale, _ = points.frame()
    return kind(points.reader, centers, slots, 0 * origin if kind is InPlaceScreen else origin, scale)


def keep_codes(points: Points, screen: Screen, team: Team, bound_bytes: int = 8) -> int:
    """Encode the rows once for all runs, if that saves time and fits beside the bounds. Returns the bytes."""
    compact = isinstance(screen, (ByteScreen, ShortScreen, InPlaceScreen, SparseScreen))
    if not compact or screen.stride + bound_bytes > points.spare_row_bytes:
        return 0

    def encode() -> tuple[type[Screen], np.ndarray]:
        points.forget("runs")  # there is room for one packing
        codes = np.empty((points.n, screen.stride), np.uint8)
        team.over(
            partial(screen.encode_rows, codes), points.n, points.gap_ns * (0.3 if points.rows.sparse else 3)
        )
        return type(screen), codes

    while (kept := points.shared("codes", encode))[0] is not type(screen):
        del kept
        points.forget("codes")
    screen.use_codes(kept[1])
    return screen.stride


class ThroughScreens:
    def __init__(self, points: Points, centers: Centers, labels: np.ndarray, team: Team, once: bool) -> None:
        self._points, self._centers, self._fresh = points, centers, True
        self._kinds = screen_kinds(points, centers.k, once)
        self._slots = np.arange(centers.k, dtype=np.int32)
        screen = self._new_screen()
        kept = 0 if once else keep_codes(points, screen, team)
        groups, width = _grouping(points, centers.k, 0 if once else points.spare_row_bytes - kept)
        self._groups, self._kept = groups, kept > 0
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
        probed, all_pairs = min(PROBE_ROWS, n // 16 + 1), n * self._centers.k
        probing = self._screened > all_pairs / 2 and all_pairs * self._points.d > PROBED_WORK and n > 16
        while probing and len(self._kinds) > 1:
            efforts.append(kernel.search(self._fresh, done, done + probed))
            done += probed
            probing = self._sharpen(efforts[-1], probed, team)
        # A search can take many times as long as the last, and a task must still be short.
        pairs = max(self._screened / n, self._centers.k / 8)
        worst_ns = 0.0
        if self._points.rows.sparse:  # lanes past the last centre cost no reads, and there is no finer screen
            pairs, worst_ns = min(pairs, self._centers.k + 2), self._centers.k * self._points.gap_ns
        row_ns = 5 + pairs * (0.3 + self._points.gap_ns / 12)
        efforts += team.over(
            lambda start, stop: kernel.search(self._fresh, done + start, done + stop),
            n - done,
            row_ns,
            1,
            worst_ns,
        )
        effort = combined(efforts)
        self._fresh, self._screened = not self._groups, effort["screened"]
        if self._groups and effort["decided"] > n:
            self._sharpen(effort, n, team)
        return effort

    def is_blunt(self) -> bool:
        return False  # it has finer screens of its own

    def _sharpen(self, effort: Effort, rows: int, team: Team) -> bool:
        """Go on to the next screen if deciding took longer than that screen would add."""
        if len(self._kinds) == 1:
            return False
        d = self._points.d
        finer_ns = 0.7 * effort["screened"] * d * ADDED_NS[self._kinds[1]] / PANEL_WIDTH
        finer_ns += rows * d * ENCODING_NS * self._kept  # its longer codes may have no room
        if effort["decided"] * (10 + 0.2 * d) <= finer_ns:
            return False
        del self._kinds[0]
        self._points.forget("codes")
        self._kernel.screen = self._new_screen()
        if self._groups:
            self._kept = keep_codes(self._points, self._kernel.screen, team, 4 * (self._groups + 1)) > 0
        self._pack(team, moved_only=False)
        return True

    def _new_screen(self) -> Screen:
        return new_screen(self._kinds[0], self._points, self._centers, self._slots)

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

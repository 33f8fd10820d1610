"""Linkage from the distances between rows alone, within a budget of memory.

Lists of candidates merge most small clusters, for one pass over all pairs and next to no memory. A matrix of
the clusters that are left does the rest. If even that is too large, only some of its rows are held.
"""

from __future__ import annotations

import math

import numpy as np

from .._checks import check_number
from .._kernels.clusters import Clusters, Halves, Method
from .._kernels.merge_order import Chain, ClosestFirst, Outcome
from .._kernels.shortlists import Candidates, Lists
from .._kernels.source import GivenSource
from .._kernels.sweep import SquareWriter
from .._memory import ALWAYS_FITS, memory_limit, require_memory
from .._metrics import Space
from .._metrics.waves import run_sweep
from .._progress import Report
from .._threads import Team
from .held_rows import FEWEST_ROWS, HeldRows

DEFAULT_SHARE = 0.5  # of the memory that the process may use
MATRIX_SHARE = 0.9  # of the budget; the rest is for the threads' blocks and the allocator
ROW_BYTES = 200  # the records, the merges and the order of one row
WIDEST_WEIGHTS = 1e100  # products of two must not underflow

# Set by the sweep of bench/test_matrix_linkage.py.
LIST_SIZES = (16, 64)
ROWS_FOR_AN_ENTRY = 2000
MATRIX_ENTRY_NS = 2.0
LIST_NS = 6000
GROWTH_IN_A_PASS = 64
SHRINKAGE_OF_A_USEFUL_PASS = 0.75
SCATTERED_RUN = 64


def matrix_merges(
    space: Space,
    method: str,
    weights: np.ndarray | None,
    max_memory: float | None,
    team: Team,
    report: Report,
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of rows, one from each of two merged clusters, and the heights. Children come before parents."""
    n, linkage = space.n, Method[method.upper()]
    budget = _budget(n, method, max_memory)
    if n == 1:
        return np.empty((0, 2), np.int64), np.empty(0)
    masses, unit = _masses(weights)
    clusters = Clusters(space.source, linkage, masses, space.norm is not None)

    def tick(*_: int) -> None:
        report(clusters.n_merges, n - 1)

    items = np.arange(n, dtype=np.int64)
    useful = linkage < Method.CENTROID
    while useful and len(items) > 1 and (8 * len(items) ** 2 > budget or _lists_pay(space, clusters)):
        left = _merge_from_lists(clusters, items, budget, team, tick)
        useful, items = len(left) <= SHRINKAGE_OF_A_USEFUL_PASS * len(items), left
    _merge_from_matrix(clusters, items, budget, team, tick)
    heights = clusters.heights
    if linkage >= Method.WARD:
        heights = np.sqrt(heights) * (math.sqrt(unit) if linkage == Method.WARD else 1)
    return clusters.pairs, space.restore(heights)


def _budget(n: int, method: str, max_memory: float | None) -> float:
    """The bytes that lists or a matrix may take."""
    limit = math.inf if max_memory is None else check_number("max_memory", max_memory)
    if 8 * n * n > ALWAYS_FITS:
        limit = min(limit, memory_limit() * (DEFAULT_SHARE if max_memory is None else MATRIX_SHARE))
    least = n * (ROW_BYTES + min(8 * FEWEST_ROWS, 8 * n)) / MATRIX_SHARE
    require_memory(least, f"{method} linkage of {n} rows", "raise max_memory, or use single linkage", limit)
    return max(limit * MATRIX_SHARE - n * ROW_BYTES, n * min(8 * FEWEST_ROWS, 8 * n))


def _masses(weights: np.ndarray | None) -> tuple[np.ndarray | None, float]:
    """The weights in a unit, a power of two, that brings the largest near 1."""
    if weights is None:
        return None, 1.0
    if weights.min() < weights.max() / WIDEST_WEIGHTS:
        raise ValueError(f"weights must lie within a factor of {WIDEST_WEIGHTS:g} of each other")
    unit = math.ldexp(1, math.frexp(weights.max())[1] - 1)
    return weights / unit, unit


def _lists_pay(space: Space, clusters: Clusters) -> bool:
    """Whether a pass takes less time than it saves. Threads must not change the result, so two are assumed."""
    left = clusters.n - clusters.n_merges
    return clusters.n_members**2 / 4 * space.pair_ns + left * LIST_NS < left**2 * MATRIX_ENTRY_NS


def _merge_from_lists(
    clusters: Clusters, items: np.ndarray, budget: float, team: Team, tick: Report
) -> np.ndarray:
    """Make the merges that one sweep for lists can prove, and return the clusters left."""
    items = _scattered(items)
    size = min(max(clusters.n_members // ROWS_FOR_AN_ENTRY, LIST_SIZES[0]), LIST_SIZES[1])
    lists = Lists(clusters, items, int(min(size, budget / 12 / len(items))))
    run_sweep(lists, team, tick)
    chain = Chain(Candidates(lists, GROWTH_IN_A_PASS * clusters.n_members // len(items)))
    while chain.advance() != Outcome.DONE:
        tick(0, 0)
    return items[clusters.sizes(items) > 0]


def _scattered(items: np.ndarray) -> np.ndarray:
    """Runs of the items in an order like a random one. Sorted rows would each enter every list for a while."""
    runs = np.arange(len(items)) // SCATTERED_RUN
    return items[np.argsort(runs * (math.sqrt(5) - 1) / 2 % 1, kind="stable")]


def _merge_from_matrix(
    clusters: Clusters, items: np.ndarray, budget: float, team: Team, tick: Report
) -> None:
    held = HeldRows(clusters, items, int(min(len(items), budget / 8 / len(items) + 1e-9)))
    if held.complete and clusters.n_merges and isinstance(clusters.base, GivenSource):
        halves = Halves(clusters, items, held.rows)
        team.over(halves.stream, len(items), clusters.n**2 / len(items))
        run_sweep(SquareWriter(halves, np.arange(len(items), dtype=np.int64), held.rows), team, tick)
    elif held.complete:
        run_sweep(SquareWriter(clusters, items, held.rows), team, tick)
    order = Chain(held.matrix) if clusters.method < Method.CENTROID else ClosestFirst(held.matrix)
    while (outcome := order.advance()) != Outcome.DONE:
        if outcome == Outcome.WAITING:
            held.load(order.bounds if isinstance(order, ClosestFirst) else held.latest_row(), team)
        tick(0, 0)
    tick(0, 0)

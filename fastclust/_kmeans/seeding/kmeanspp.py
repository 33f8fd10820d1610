"""Starting centres that are rows: drawn at random, or by greedy k-means++."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..._core import routes
from ..._core.progress import Report, silent
from ..._core.threads import ThreadPool
from ..._core.tuning import Seeding
from ..._kernels.filters.filter import PANEL_WIDTH, Codes, Panels
from ..._kernels.kmeans.assign.block_scores import MOST_COLUMNS
from ..._kernels.kmeans.seeding.kmeanspp import GROUP_ROWS, MOST_CANDIDATES, MaskEvaluator, Seeder
from ..._kernels.kmeans.seeding.kmeanspp_blocks import BlockEvaluator, TreeEvaluator
from ..._kernels.neighbors.box_tree import TREE_COLUMNS
from ..assign.choice import tree_pays
from ..assign.row_blocks import kept_blocks, kept_tree, pair_ns, row_bytes, tree_row_bytes
from ..assign.yinyang import center_panels, choose_filters, row_codes
from ..problem.points import Points

# A batch serves a round for each few centres so far: more would soon be rejected, and mask too few rows out.
CENTERS_A_ROUND = 3
SPARE_CANDIDATES = 1.25
MOST_TRIALS = 24  # the kernels have room for these, and no k asks for more


def seed_rows(
    points: Points, k: int, init: str, rng: np.random.Generator, pool: ThreadPool, report: Report = silent
) -> np.ndarray:
    return _random_rows(points, k, rng) if init == "random" else plus_plus(points, k, rng, pool, report)


def _random_rows(points: Points, k: int, rng: np.random.Generator) -> np.ndarray:
    """Different rows, each as likely as its weight. They repeat if fewer than `k` have any."""
    if points.weights is None:
        chosen = rng.choice(points.n, min(k, points.n), replace=False)
    else:
        chances = points.weights / points.weights.sum()
        chosen = rng.choice(points.n, min(k, int(np.count_nonzero(chances))), replace=False, p=chances)
    return points.pick(np.resize(chosen, k))


def plus_plus(
    points: Points, k: int, rng: np.random.Generator, pool: ThreadPool, report: Report = silent
) -> np.ndarray:
    return points.pick(plus_plus_rows(points, k, rng, pool, report))


def plus_plus_rows(
    points: Points,
    k: int,
    rng: np.random.Generator,
    pool: ThreadPool,
    report: Report = silent,
    trials: int | None = None,
) -> np.ndarray:
    """Greedy k-means++: of `trials` rows drawn as likely as their cost, the one that saves most is next."""
    trials = min(trials or 2 + int(math.log(k)), MOST_TRIALS)
    batch = points.centers_at(np.zeros((_batch_size(k, trials, k), points.d)))
    seeder = Seeder(points.reader, points.weights, points.objective.root, batch)
    evaluator = _choose_evaluator(points, k, seeder, trials, pool)
    chosen: list[int] = []
    while len(chosen) < k:
        while not seeder.accept(trials if chosen else 1):
            if chosen:
                evaluator.gains(len(chosen))  # of no trials, but the rows learn of the last centre
            size = _batch_size(len(chosen), trials, k - len(chosen))
            pool.over(seeder.sum_costs(), points.n, 0.7, GROUP_ROWS)
            if (rows := seeder.draw(rng.random((size, 2)))) is None:  # every row is a centre
                return np.resize(chosen, k)
            pool.over(batch.move(points.pick(rows), np.empty(size)), size, points.d)
            if size > trials and isinstance(evaluator, _ByMasks):
                evaluator.find_masks(size)
        chosen.append(seeder.adopt(_first_largest(evaluator.gains(len(chosen))) if chosen else 0))
        report(len(chosen), k)
    return np.array(chosen)


def _batch_size(chosen: int, trials: int, wanted: int) -> int:
    if chosen < CENTERS_A_ROUND:
        return trials if chosen else 1
    rounds = min(chosen // CENTERS_A_ROUND + 1, wanted)
    return min(math.ceil(rounds * trials * SPARE_CANDIDATES), MOST_CANDIDATES)


def _first_largest(gains: Sequence[float]) -> int:
    """Gains that differ only as the order of a sum can are equal: two rows may take just each other."""
    floor = max(gains) * (1 - 1e-11)
    return next(trial for trial, gain in enumerate(gains) if gain >= floor)


def _choose_evaluator(
    points: Points, k: int, seeder: Seeder, trials: int, pool: ThreadPool
) -> _ByMasks | _InBlocks:
    """Its `gains` tells the rows of the last centre, and gives what each trial saves. All choose alike."""
    d, sparse, spare_bytes = points.d, points.rows.sparse, points.spare_row_bytes - 8
    packable = not (sparse or points.incomplete)  # Blocks mark missing values, but seeding reads stand-ins.
    tree_serves = packable and d <= TREE_COLUMNS and tree_row_bytes(d) <= spare_bytes
    blocks_serve = packable and d <= MOST_COLUMNS and row_bytes(d, 0) <= spare_bytes
    route = routes.choose(
        "seeding",
        kd_tree=tree_pays(points, seeder.batch.k) if tree_serves else None,
        blocks=(k > 2 and d <= Seeding.BLOCK_COLUMNS) if blocks_serve else None,
        masks=True,
    )
    if route == "kd_tree":
        leaves, boxes = kept_tree(points, pool)
        return _InBlocks(points, seeder, TreeEvaluator(seeder, leaves, trials, boxes), pool)
    if route == "blocks":
        return _InBlocks(points, seeder, BlockEvaluator(seeder, kept_blocks(points, pool), trials), pool)
    return _ByMasks(points, seeder, trials, pool)


class _ByMasks:
    def __init__(self, points: Points, seeder: Seeder, trials: int, pool: ThreadPool) -> None:
        self._points, self._seeder, self._pool = points, seeder, pool
        self._kernel = MaskEvaluator(seeder, trials)

    @cached_property
    def _filter(self) -> tuple[Codes, Panels]:
        points, batch = self._points, self._seeder.batch
        name = choose_filters(points, batch.k, once=False)[0]
        panels = center_panels(name, points, batch, np.arange(batch.k, dtype=np.int32))
        return row_codes(points, panels.filter, self._pool), panels

    def find_masks(self, size: int) -> None:
        codes, panels = self._filter
        self._pool.over(panels, size, 20 + self._points.d, PANEL_WIDTH)
        row_ns = self._points.distance_ns * (2 + size / 10)
        self._pool.over(self._kernel.find_masks(codes, panels), self._points.n, row_ns, GROUP_ROWS)

    def gains(self, chosen: int) -> Sequence[float]:
        row_ns = max(self._seeder.trials, 1) * (0.05 + self._points.distance_ns * min(4 / chosen, 2))
        return self._pool.total(self._kernel, self._points.n, row_ns, GROUP_ROWS)


class _InBlocks:
    def __init__(self, points: Points, seeder: Seeder, kernel: BlockEvaluator, pool: ThreadPool) -> None:
        self._points, self._seeder, self._kernel, self._pool = points, seeder, kernel, pool
        pool.over(kernel.set_up(), points.n, 1)

    def gains(self, chosen: int) -> Sequence[float]:
        least, most = self._bounds(chosen, exact=False)
        floor = max(least)
        close = [trial for trial in range(self._seeder.trials) if most[trial] >= floor]
        if len(close) <= 1:
            return least
        self._seeder.shortlist(close)
        return self._bounds(chosen, exact=True)[0][: len(close)]

    def _bounds(self, chosen: int, exact: bool) -> tuple[Sequence[float], Sequence[float]]:
        points, (items, pairs) = self._points, self._kernel.plan(exact)
        # The winner's rows are read out of order, and in a tree they fall to a few of the tasks.
        ns = pairs * pair_ns(points.d + 10) + 16 * points.n * points.distance_ns / chosen
        bounds = self._pool.total(self._kernel, items, ns / max(items, 1))
        return bounds[: len(bounds) // 2], bounds[len(bounds) // 2 :]

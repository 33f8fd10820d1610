"""Moving single rows: in a small cluster a row's own pull on the mean holds it, and Lloyd's loop stalls."""

from __future__ import annotations

import numpy as np

from ..._input.rows import Rows
from ..._kernels.distances.centers import Centers
from ..._kernels.kmeans.refine.hartigan import Hartigan
from ..assign.single_pass import all_rdists, row_costs
from ..lloyd.local import LocalPartition
from ..lloyd.loop import StopRule, lloyd
from ..problem.objective import on_sphere
from ..problem.points import Points

# Set by the small tables in bench/test_kmeans_default.py. All of this runs on one thread.
SMALL_CLUSTER = 150  # rows; larger clusters gain nothing
TINY_CLUSTER = 50  # these have the most to gain, and get time for each centre
LEAST_NS, CENTER_NS = 5.5e6, 0.7e6
MOST_SWEEPS = 3000
LEAST_ANNEALING_SWEEPS = 15
LEAST_SWAP_SWEEPS = 200
TRIALS_A_SWEEP = 8
DESCENT_SWEEPS = 8
MOST_DESCENT_NS = 200e6
ANNEALING_SHARE = 0.25  # of the sweeps, if there are enough for swaps too
HEAT = 0.6  # times a row's mean cost, in one column; less in more
NOISE_DRAWS = 10_007  # a prime, so that a row meets other draws in each sweep
LUMP_SEEDS = 1500
MOST_LUMPS = 500
LUMP_WIDTH = 0.1  # a squared distance, as a share of a row's mean cost
LEAST_LUMP_SWEEPS = 500
LUMP_HEAT = 1.2  # a few large clusters need more to give way
LUMP_COLUMNS = 256
DISTINCT_SHARE = 0.98
MOST_LUMPY_CENTERS = 32
LEAST_LUMPY_ROWS = 200
SECOND_CHANCE = StopRule(max_iter=4, tol=1e-4)
# Sparse rows are moved only if they are this few as a dense table.
DENSE_VALUES = 2**20


def polish(partition: LocalPartition, rng: np.random.Generator) -> None:
    """Lower the cost by moves that Lloyd's loop cannot make."""
    points, k = partition.points, partition.k
    if k == 1 or partition.cost == 0 or points.objective.center_kind != "mean":
        return
    if k <= MOST_LUMPY_CENTERS and points.d <= LUMP_COLUMNS and points.n > LEAST_LUMPY_ROWS:
        seeds = _lump_seeds(partition, rng)
        if seeds is not None:
            _try(partition, _regrouped_lumps(partition, seeds, rng))
    if can_move_rows(points, k):
        _try(partition, _moved_means(partition, affordable_sweeps(points, k), HEAT, rng))


def can_move_rows(points: Points, k: int) -> bool:
    if points.objective.unit or (points.rows.sparse and points.n * points.d > DENSE_VALUES):
        return False
    small = points.n <= SMALL_CLUSTER * k and DESCENT_SWEEPS * _sweep_ns(points, k) <= MOST_DESCENT_NS
    return small or affordable_sweeps(points, k) >= LEAST_SWAP_SWEEPS


def affordable_sweeps(points: Points, k: int) -> int:
    ns = max(LEAST_NS, CENTER_NS * k if points.n <= TINY_CLUSTER * k else 0)
    # Few centres have few local optima.
    return min(int(ns / _sweep_ns(points, k)), max(LEAST_SWAP_SWEEPS, 20 * k**2, k**4 // 4), MOST_SWEEPS)


def _sweep_ns(points: Points, k: int) -> float:
    return points.n * (20 + points.d / 2 + k * (points.d + 2) / 10)


def _try(partition: LocalPartition, means: np.ndarray) -> None:
    centers, cost = partition.centers.copy(), partition.cost
    partition.reassign(on_sphere(means, partition.objective))
    if partition.cost > cost and lloyd(partition, SECOND_CHANCE).cost > cost:
        partition.reassign(centers)


def _lump_seeds(partition: LocalPartition, rng: np.random.Generator) -> np.ndarray | None:
    """A row from each of many lumps, as on a lattice or in one-hot columns. None if the rows form none.

    The signs of lumps are equal rows, or nearly equal ones and a descent that stopped dead.
    """
    points = partition.points
    drawn = points.pick(rng.choice(points.n, min(LUMP_SEEDS, points.n), replace=False))
    firsts = np.unique(np.einsum("ij,j->i", drawn, rng.random(points.d)), return_index=True)[1]
    repeated = len(firsts) < DISTINCT_SHARE * len(drawn)
    if not (repeated or partition.settled):
        return None
    seeds = drawn[np.sort(firsts)[:MOST_LUMPS]]
    # One seed to a lump, or its parts would hold each other back.
    rdists = all_rdists(points.others(seeds), Centers(seeds, False, False), partition.pool)
    close = rdists <= LUMP_WIDTH * partition.cost / partition.cluster_weights.sum()
    kept = close.argmax(axis=1) == np.arange(len(seeds))
    return seeds[kept] if repeated or kept.mean() < DISTINCT_SHARE else None


def _regrouped_lumps(partition: LocalPartition, seeds: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """The means after swaps in which each lump moves as one heavy row."""
    points, pool = partition.points, partition.pool
    lumps = LocalPartition(points, np.concatenate([seeds, partition.centers]), pool, once=True)
    used = lumps.cluster_weights > 0
    rows = points.others(lumps.means()[used], lumps.cluster_weights[used])
    sweeps = max(affordable_sweeps(rows, partition.k), LEAST_LUMP_SWEEPS)
    return _moved_means(LocalPartition(rows, partition.centers, pool), sweeps, LUMP_HEAT, rng)


def _moved_means(partition: LocalPartition, sweeps: int, heat: float, rng: np.random.Generator) -> np.ndarray:
    """The means after annealing and then swaps, as far as so many sweeps allow, and at least a descent."""
    points, k, totals = partition.points, partition.k, partition.cluster_weights
    reader = Rows(points.pick(None), points.n, points.d).reader() if points.rows.sparse else points.reader
    swapping, tiny = sweeps >= LEAST_SWAP_SWEEPS, points.n <= TINY_CLUSTER * k
    annealing = swapping or (tiny and sweeps >= LEAST_ANNEALING_SWEEPS)
    heat *= partition.cost / totals.sum() / points.d**0.3
    heats = np.linspace(heat, 0, int(sweeps * (ANNEALING_SHARE if swapping else 1)) if annealing else 0)
    # A swap moves a cluster onto a row that is drawn as likely as its cost.
    costs = row_costs(points, partition.assigner.centers, partition.labels, partition.pool, 0, points.n)
    depths, trials = costs.cumsum(), TRIALS_A_SWEEP * sweeps if swapping else 0
    swaps = rng.integers(k, size=trials), depths.searchsorted(depths[-1] * rng.random(trials))
    noise = rng.exponential(size=NOISE_DRAWS if annealing else 0)
    least_saving = 1e-12 * partition.cost  # less may be rounding
    mover = Hartigan(reader, points.weights, partition.labels, partition.means(), totals, least_saving)
    mover.search(heats, noise, *swaps, sweeps if swapping else len(heats) + 2 * DESCENT_SWEEPS)
    return mover.means()

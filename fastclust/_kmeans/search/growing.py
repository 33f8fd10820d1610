"""Many centres, grown from a few by splitting, while rows meet only the centres near their own.

A pass of that kind costs the same for any k. The search grows too many clusters and merges the cheapest
pairs, which leaves centres where they save most. The thorough one splits and merges its way down in breaths.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from ..._core.progress import Report, portion
from ..lloyd.data import Data, LocalData
from ..lloyd.local import LocalPartition
from ..lloyd.loop import StopRule, lloyd
from ..lloyd.partition import Partition
from ..seeding.kmeanspp import seed_rows
from ..seeding.sampling import sample_or_all
from .cluster_graph import ClusterGraph
from .refill import Refilling

# Set by bench/test_kmeans_embeddings.py, and by the photo patches in bench/test_kmeans_default.py.
SEEDED_SHARE = 1 / 8
SEEDS_A_ROOT = 3  # and at most this many times the root of k
ROWS_A_SEED = 24
# A round of growth splits the clusters that gain this share of the mean gain, within these shares of all.
WORTHWHILE_GAIN = 0.5
LEAST_SPLIT_SHARE, MOST_SPLIT_SHARE = 0.2, 0.75
DEGREE = 32
QUICK_PASSES, CLOSING_PASSES = 2, 3
MOST_SWAP_ROUNDS = 10
SWAP_SHARE = 0.1  # of k, for which a round has room at the least


class Schedule(NamedTuple):
    # As multiples of k: how far it grows, and then what each breath adds and merges down to.
    overgrowth: float
    breaths: tuple[tuple[float, float], ...]
    swap_gain: float  # the share of the cost that a round of swaps must promise
    # When the costliest rows meet all centres, that is as much work as if each row met at most this many.
    exact_centers: int


QUICK = Schedule(1.2, (), 7e-3, 250)
THOROUGH = Schedule(1.5, ((0, 1.3), (0.2, 1.15), (0.2, 1.07), (0.1, 1)), 1e-3, 1024)


class Effort(NamedTuple):
    thorough: bool
    passes: int  # at the end, once there are k clusters
    once: bool  # whether none of Lloyd's iterations will follow


def grown_partition(
    data: Data, sample: LocalData, k: int, init: str, effort: Effort, rng: np.random.Generator, report: Report
) -> Partition:
    """Search on the `sample`, and assign all rows of `data` exactly."""
    schedule = THOROUGH if effort.thorough else QUICK
    most, grown = int(schedule.overgrowth * k), 0.9 / (1 + len(schedule.breaths))
    degree = min(DEGREE, 16 * math.ceil(sample.d / 4))  # in few columns a cluster touches few others
    graph = ClusterGraph(sample, _seeds(sample, k, init, rng), most + int(SWAP_SHARE * k) + 1, degree, rng)
    _grow(graph, most, portion(report, 0, grown))
    _breathe(graph, k, schedule, portion(report, grown, 0.9))
    _swap(graph, k, schedule.swap_gain)
    graph.reassign(schedule.exact_centers / k)
    for left in reversed(range(effort.passes)):
        graph.move()
        report(100 - left, 100)
    while graph.k < k and len(graph.bisect()):  # a pass can leave a cluster empty
        graph.split(k - graph.k)
    centers, labels = graph.centers(), graph.labels()
    del graph
    if len(centers) < k:  # there are no more different rows
        centers = np.resize(centers, (k, sample.points.d))
    if not (effort.once and isinstance(data, LocalData)):
        return data.partition(centers, effort.once)
    assigner = Refilling(data.points, data.pool, hints=labels if sample.points is data.points else None)
    return LocalPartition(data.points, centers, data.pool, once=True, assigner=assigner)


def _seeds(sample: LocalData, k: int, init: str, rng: np.random.Generator) -> np.ndarray:
    count = math.ceil(min(SEEDED_SHARE * k, SEEDS_A_ROOT * math.sqrt(k)))
    few_rows = LocalData(sample_or_all(sample, min(count, 32), ROWS_A_SEED * count, rng), sample.pool)
    seeds = seed_rows(few_rows.points, count, init, rng, sample.pool)
    return lloyd(few_rows.partition(seeds), StopRule(2, 0)).partition.centers


def _grow(graph: ClusterGraph, k: int, report: Report) -> None:
    while (before := graph.k) < k and len(gains := graph.bisect()):
        report(before, k)
        worthwhile = int(np.count_nonzero(gains >= WORTHWHILE_GAIN * gains.mean()))
        count = math.ceil(min(max(worthwhile, LEAST_SPLIT_SHARE * before), MOST_SPLIT_SHARE * before))
        graph.split(min(count, k - before))
        full = graph.k == k
        graph.move()
        if full or graph.k <= before:
            return


def _breathe(graph: ClusterGraph, k: int, schedule: Schedule, report: Report) -> None:
    for breath, (added, kept) in enumerate(schedule.breaths):
        if added:
            graph.bisect()
            graph.split(math.ceil(added * k))
        graph.reassign(schedule.exact_centers / k)
        graph.move()
        graph.merge_to(int(kept * k))
        graph.move()
        report(breath + 1, len(schedule.breaths))


def _swap(graph: ClusterGraph, k: int, least_gain: float) -> None:
    """Merge down to k. While splits clearly gain more than merges cost, as among far groups, make both."""
    graph.merge_to(k)
    for _ in range(MOST_SWAP_ROUNDS):
        prices, gains = graph.merge_prices(), graph.bisect()
        savings = gains[: len(prices)] - prices[: len(gains)]
        savings = savings[savings > 0]
        if not len(savings) or savings.sum() <= least_gain * graph.costs().sum():
            return
        graph.split(len(savings) + k - graph.k)
        graph.move()
        graph.merge_to(k)

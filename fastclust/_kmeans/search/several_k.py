"""Breathing for several near k at once.

A breath descends with some more centres, and then with k again. Where the larger number is wanted too, both
descents give a candidate. So each k tries the best centres of its larger neighbours, merged, and those of its
smaller ones, split. That takes a fifth of the descents of a search for each k alone, and ends as low.
"""

from __future__ import annotations

from operator import attrgetter

import numpy as np
from numpy.random import Generator

from ..._core import routes
from ..._core.progress import Report, portion, silent
from ..._core.tuning import DefaultSearch
from ..lloyd.data import Data, LocalData
from ..lloyd.local import LocalPartition
from ..lloyd.loop import lloyd
from ..seeding.kmeanspp import plus_plus
from .auto import search_sample
from .breathing import CLEAR_GAIN, DESCENT
from .choice import choose_search
from .hartigan import polish
from .runs import each_run
from .split_merge import merge, split

# In turn, each k offers its centres to the k that stands so many places up the list.
OFFERS = (3, -3, 1, -1)
# Centres that have clearly got cheaper are offered again, in up to so many cycles.
MOST_CYCLES = 6


def shared_starts(data: Data, ks: list[int], rng: Generator, report: Report) -> dict[int, np.ndarray]:
    """Centres that need only `finish`, for those of the ascending `ks` that gain by a search together."""
    starts: dict[int, np.ndarray] = {}
    for near in np.split(ks, np.flatnonzero(np.diff(ks) > DefaultSearch.NEAR_K) + 1):
        pays = len(near) >= DefaultSearch.SEVERAL_K
        if routes.choose("several k", together=pays, each_alone=True) == "each_alone" or data.d == 1:
            continue
        sample = search_sample(data, int(near[-1]), rng)
        breathing = [k for k in near.tolist() if choose_search(data, sample.points, k, True) == "breathing"]
        if breathing:
            first = ks.index(breathing[0])
            part = portion(report, first / len(ks), (first + len(breathing)) / len(ks))
            starts |= _search(sample, breathing, rng, part)
    return starts


def _search(sample: LocalData, wanted: list[int], rng: Generator, report: Report) -> dict[int, np.ndarray]:
    ks = wanted + [wanted[-1] + spare for spare in range(1, max(OFFERS) + 1)]

    def descend(start: tuple[int, np.ndarray], report: Report) -> LocalPartition:
        k, centers = start
        partition = lloyd(sample.partition(centers), DESCENT).partition
        if partition.k > k:  # by some on far rows
            partition = lloyd(sample.partition(merge(partition, k)[0]), DESCENT).partition
        return partition.frozen()

    def descend_all(starts: dict[int, np.ndarray]) -> dict[int, LocalPartition]:
        return dict(zip(starts, each_run(descend, [*starts.items()], sample, ks[-1], silent), strict=True))

    seeds = plus_plus(sample.points, ks[-1], rng, sample.pool)
    best = descend_all({k: seeds[:k] for k in ks})
    due = {(k, step) for k in ks for step in OFFERS}
    for turn, step in enumerate(OFFERS * MOST_CYCLES):
        portion(report, 0, 0.9)(turn + 1, turn + 1 + len(OFFERS))
        pairs = zip(ks, ks[step:], strict=False) if step > 0 else zip(ks[-step:], ks, strict=False)
        starts = {}
        for source, k in pairs:
            if (source, step) in due and 1 < k <= 2 * source and best[k].cost > 0:
                starts[k] = _resized(best[source], k, rng, far_rows=step > 1)
        due -= {(k, step) for k in ks}
        for k, partition in descend_all(starts).items():
            if partition.cost < (1 - CLEAR_GAIN) * best[k].cost:
                due |= {(k, step) for step in OFFERS}
            best[k] = min(best[k], partition, key=attrgetter("cost"))

    def polished(k: int, report: Report) -> np.ndarray:
        partition = sample.partition(best.pop(k).centers)
        polish(partition, np.random.default_rng([seed, k]))
        return partition.centers

    seed = int(rng.integers(2**63))
    return dict(zip(wanted, each_run(polished, wanted, sample, ks[-1], portion(report, 0.9, 1)), strict=True))


def _resized(partition: LocalPartition, k: int, rng: Generator, far_rows: bool) -> np.ndarray:
    if k < partition.k:
        return merge(partition, k)[0]
    return split(partition, k - partition.k, rng, far_rows)

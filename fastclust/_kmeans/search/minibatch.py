"""The quickest usable fit: a few passes over a small sample, and then one over all rows."""

from __future__ import annotations

import math

import numpy as np

from ..._core.progress import Report, portion
from ..lloyd.data import Data, LocalData
from ..lloyd.loop import Run, StopRule, lloyd
from ..lloyd.partition import Partition
from ..seeding.sampling import sample_or_all
from .breathing import DESCENT, seed_and_merge
from .choice import choose_search
from .growing import QUICK_PASSES, Effort, grown_partition

# Set by the photo patches in bench/test_kmeans_default.py, and by bench/test_interface.py.
ROWS_A_CENTER = 40
LEAST_ROWS = 30_000
SEED_ROWS_A_CENTER = 10
FEW_ROWS = 2048  # are enough to seed from, and if there are no more, Lloyd's loop is as quick as a search
SAMPLE_DESCENT = DESCENT._replace(max_iter=5, tol=5e-3)
MOST_REFILLS = 5


def minibatch(
    data: Data, k: int, start: str | np.ndarray, stop: StopRule, rng: np.random.Generator, report: Report
) -> Run:
    """`stop.max_iter` bounds the last passes over the sample."""
    sample = _sample(data, k, max(ROWS_A_CENTER * k, LEAST_ROWS), rng)
    if isinstance(start, str):
        if data.n > FEW_ROWS and choose_search(data, sample.points, k, thorough=False) == "growing":
            effort = Effort(thorough=False, passes=min(QUICK_PASSES, stop.max_iter), once=True)
            partition = grown_partition(data, sample, k, start, effort, rng, portion(report, 0, 0.5))
            return refilled(partition, effort.passes, stop.max_iter)
        few_rows = _sample(sample, k, max(SEED_ROWS_A_CENTER * k, FEW_ROWS), rng)
        start = seed_and_merge(few_rows, k, start, rng, portion(report, 0, 0.3)).centers
    if data.n <= FEW_ROWS:
        return lloyd(data.partition(start), stop, portion(report, 0.3, 1))
    descent = SAMPLE_DESCENT._replace(max_iter=min(SAMPLE_DESCENT.max_iter, stop.max_iter))
    rough = lloyd(sample.partition(start), descent, portion(report, 0.3, 0.6))
    centers, passes = rough.partition.centers, len(rough.history) - 1
    converged = rough.converged or descent == SAMPLE_DESCENT
    del rough, sample  # their memory is free for the pass over all rows
    run = refilled(data.partition(centers, once=True), passes, stop.max_iter)
    return Run(run.partition, run.history[-1:], converged, passes)


def refilled(partition: Partition, rough_updates: int, max_iter: int) -> Run:
    """Lloyd's loop for what is left of `max_iter`, but only while a cluster is empty."""
    refills = min(max_iter - rough_updates, MOST_REFILLS) if partition.has_empty else 0
    run = lloyd(partition, StopRule(refills, math.inf))
    return Run(partition, run.history, partition.settled, rough_updates)


def _sample(data: Data, k: int, size: int, rng: np.random.Generator) -> LocalData:
    return LocalData(sample_or_all(data, min(k, 32), size, rng), data.pool)

"""Linkage of means in few columns, which find their nearest in a kd-tree."""

from __future__ import annotations

import numpy as np

from ..._core.threads import LONGEST_TASK_NS
from ..._core.tuning import Linkage
from ..._input.rows import Rows
from ..._kernels.linkage.means.centroids import DenseMeans
from ..._kernels.linkage.means.nn_kdtree import KdTreeLoop
from ..._kernels.linkage.merge_loop import Outcome
from ..._neighbors.kdtree import build_kdtree
from ..merges import Merges
from .job import Job

ROW_BYTES, VALUE_BYTES = 230, 50  # at the peak, while the second tree is built
REBUILT_SHARE = 0.5  # of a tree's clusters are left when the next is built
QUEUED_SHARE = 0.25  # of the keys are queued between two searches on all threads
SAMPLED_KEYS = 256


def leaf_size(d: int) -> int:
    return 32 if d <= 3 else 64


def merge_by_kdtree(job: Job) -> Merges:
    """Each tree serves until its clusters have thinned out."""
    space, pool = job.space, job.pool
    job.require_memory(space.n * (ROW_BYTES + VALUE_BYTES * space.d), "merge k-means centres instead of rows")
    means = DenseMeans(job.method, job.moments(), space.readers[0])
    loop, items = None, np.arange(space.n)
    while loop is None or loop.count > 1:
        job.stages.tick()
        points = means.positions(items, pool)
        reader = Rows(points, *points.shape).reader()
        tree = build_kdtree(reader, len(items), leaf_size(space.d), pool)
        items = items.take(tree.order)
        means, earlier = DenseMeans(job.method, np.empty((len(items), 3)), reader, own_slots=True), means
        means.copy_from(earlier, items, points, pool)
        del earlier
        loop = KdTreeLoop(means, tree, pool, loop, items)
        del tree, items
        _thin_out(loop, job)
        items = loop.items()
    pairs, costs = loop.merges()
    return Merges(pairs, space.finish(costs))


def _thin_out(loop: KdTreeLoop, job: Job) -> None:
    few = loop.count <= Linkage.FEW_CLUSTERS
    floor, in_rounds = 1 if few else REBUILT_SHARE * loop.count, job.reducible and not few
    while loop.count > floor:
        if not (in_rounds or few):  # a stale key is still a lower bound, so a high one can wait
            keys = np.sort(loop.keys[:: loop.n // SAMPLED_KEYS + 1])
            loop.ceiling = keys[int(QUEUED_SHARE * np.isfinite(keys).sum())]
        loop.refresh(job.stages.until(1 - 0.9 * loop.count / job.space.n))
        if in_rounds:
            in_rounds = loop.merge_round(Linkage.LEAST_ROUND_SHARE)
            continue
        loop.queue()
        while loop.merge_closest(LONGEST_TASK_NS) != Outcome.DONE:
            job.stages.tick()

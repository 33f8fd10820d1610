"""Linkage of means in few columns, which find their nearest in a kd-tree."""

from __future__ import annotations

import numpy as np

from ..._core.threads import LONGEST_TASK_NS
from ..._core.tuning import Linkage
from ..._input.rows import Rows
from ..._kernels.distances.source import Shape, apply_shape
from ..._kernels.linkage.clusters import Method
from ..._kernels.linkage.means.centroids import DenseMeans, MeanPoints
from ..._kernels.linkage.means.farthest import MergeBoxes
from ..._kernels.linkage.means.nn_kdtree import KdTreeLoop
from ..._kernels.linkage.merge_loop import Outcome
from ..._neighbors.kdtree import build_kdtree
from ..merges import Merges
from .job import Job

ROW_BYTES, VALUE_BYTES = 230, 50  # at the peak, while the second tree is built
ROW_NS = 500  # at the least
REBUILT_SHARE = 0.5  # of a tree's clusters are left when the next is built
QUEUED_SHARE = 0.25  # of the keys are queued between two searches on all threads


def leaf_size(d: int) -> int:
    return 32 if d <= 3 else 64


def merge_by_kdtree(job: Job) -> Merges:
    """Each tree serves until its clusters have thinned out."""
    space, complete = job.space, job.method == Method.COMPLETE
    row_bytes = ROW_BYTES + VALUE_BYTES * space.d + (32 * (1 + space.d) if complete else 0)
    job.require_memory(space.n * row_bytes, "merge k-means centres instead of rows")
    job.pool.expect(space.n * ROW_NS)
    unit = space.shape in (Shape.HALF, Shape.ARC)
    boxes = MergeBoxes(space.n, space.d, space.norm, unit) if complete and space.norm is not None else None
    loop: KdTreeLoop | None = None
    while loop is None or loop.count > 1:
        job.stages.tick()
        loop = _next_loop(loop, boxes, job)
        _thin_out(loop, job)
    pairs, costs = loop.merges()
    apply_shape(space.shape, costs)
    return Merges(pairs, space.restore(costs))


def _next_loop(earlier: KdTreeLoop | None, boxes: MergeBoxes | None, job: Job) -> KdTreeLoop:
    """The clusters that are left, copied in the order of a new tree."""
    d, pool = job.space.d, job.pool
    if earlier is None:
        source, items = DenseMeans(job.method, job.moments(), job.space.readers[0]), None
        points = np.empty((source.n, d))
    else:
        source, items = earlier.means, earlier.items()
        points = MeanPoints(source, filtered=False).take(items, pool)
    n, reader = len(points), Rows(points, *points.shape).reader()
    tree = build_kdtree(source.reader if earlier is None else reader, n, leaf_size(d), pool)
    means = DenseMeans(job.method, np.empty((n, 3)), reader, own_slots=True)
    chosen = means.copy_from(source, items, tree.order, points, pool)
    del source
    loop = KdTreeLoop(means, tree, boxes, pool, earlier, chosen)
    loop.spent = earlier, tree, items, chosen
    return loop


def _thin_out(loop: KdTreeLoop, job: Job) -> None:
    few = loop.count <= Linkage.FEW_CLUSTERS
    floor, in_rounds = 1 if few else REBUILT_SHARE * loop.count, job.reducible and not few
    while loop.count > floor:
        if not (in_rounds or few):  # a stale key is still a lower bound, so a high one can wait
            loop.ceiling = loop.key_above(QUEUED_SHARE, loop.items())
        loop.refresh(job.stages.until(1 - 0.9 * loop.count / job.space.n))
        if in_rounds:
            in_rounds = loop.merge_round(Linkage.LEAST_ROUND_SHARE)
            continue
        loop.queue()
        while loop.merge_closest(LONGEST_TASK_NS) != Outcome.DONE:
            job.stages.tick()

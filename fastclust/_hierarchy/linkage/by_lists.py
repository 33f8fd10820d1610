"""Linkage of means in many columns, dense or sparse, which find their nearest in lists of candidates."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..._core.threads import LONGEST_TASK_NS
from ..._core.tuning import Linkage
from ..._kernels.distances.source import Shape
from ..._kernels.distances.sparse_source import SparseSource
from ..._kernels.linkage.clusters import Clusters
from ..._kernels.linkage.means.centroids import DenseMeans, MeanPoints
from ..._kernels.linkage.means.sparse_centroids import SparseMeans
from ..._kernels.linkage.nn_lists import ListLoop
from ..._kernels.neighbors.points import Points
from ..._neighbors.tiles import TileSearch
from ..merges import Merges
from .job import Job

SPARSE_SHAPES = {"euclidean": Shape.ROOT, "sqeuclidean": Shape.SUM, "cosine": Shape.HALF}
ROW_BYTES, VALUE_BYTES, STORED_VALUE_BYTES = 450, 11, 100
LIST_WIDTH = 16
UNLISTED_SHARE = 0.4  # of the lists may run out before rounds stop for a search by tile
# Between two searches by tile, single scans may take as long as this many, or this long.
SCANS_BETWEEN_TILES = 64
NS_BETWEEN_TILES = 1e6


def merge_by_lists(job: Job) -> Merges:
    space, advice = job.space, "merge k-means centres instead of rows"
    if isinstance(space.source, SparseSource):
        starts, columns, values, d = space.source.arrays()
        job.require_memory(space.n * ROW_BYTES + len(values) * STORED_VALUE_BYTES, advice)
        pairs, costs = _merge(SparseMeans(job.method, job.moments(), starts, columns, values, d), None, job)
        return Merges(pairs, replace(space, shape=SPARSE_SHAPES[space.metric]).finish(costs))
    job.require_memory(space.n * (ROW_BYTES + VALUE_BYTES * space.d), advice)
    means = DenseMeans(job.method, job.moments(), space.readers[0])
    pairs, costs = _merge(means, MeanPoints(means), job)
    return Merges(pairs, space.finish(costs))


def _merge(means: Clusters, points: Points | None, job: Job) -> tuple[np.ndarray, np.ndarray]:
    search = TileSearch(means, LIST_WIDTH, job.pool, points)
    loop = ListLoop(means, search.lists, points, job.pool)
    first_pass = 0.55 if job.reducible else 0.3
    search.find(loop.items(), loop.items(), loop.adopt, report=job.stages.until(first_pass))

    def refresh(patience: float) -> None:
        """Search again if more than this share of the lists has run out."""
        loop.refresh()
        report = job.stages.until(1 - (1 - first_pass) * (loop.count / loop.n) ** 2)
        if len(unlisted := loop.unlisted()) > patience * loop.count:
            search.find(unlisted, loop.items(), loop.adopt, report=report)
        report(1, 1)

    while loop.count > 1:
        patience = 0.0
        while job.reducible and loop.count > Linkage.FEW_CLUSTERS:
            refresh(patience)
            paid = loop.merge_round(Linkage.LEAST_ROUND_SHARE)
            if not (paid or patience):
                break
            patience = UNLISTED_SHARE if paid else 0
        if loop.count > 1:
            refresh(0)
        loop.queue()
        scans_ns = max(SCANS_BETWEEN_TILES * loop.count * means.pair_ns, NS_BETWEEN_TILES)
        steps = math.ceil(scans_ns / LONGEST_TASK_NS)
        for _ in range(steps):
            loop.merge_closest(scans_ns / steps)
            job.stages.tick()
    return loop.merges()

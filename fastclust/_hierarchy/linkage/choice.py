"""The choice of a route for each linkage but single."""

from __future__ import annotations

from functools import partial

import numpy as np

from ..._core import routes
from ..._core.progress import Report
from ..._core.resources import memory_left
from ..._core.threads import ThreadPool
from ..._core.tuning import Linkage
from ..._kernels.distances.sparse_source import SparseSource
from ..._kernels.linkage.clusters import Method
from ..._metrics import SQUARES, Space
from ..._neighbors.tree_search import COLUMN_LIMIT, KdTreeSearch
from ..merges import Merges, find_copies
from .by_kdtree import leaf_size, merge_by_kdtree
from .by_lists import merge_by_lists
from .by_matrix import merge_by_matrix
from .job import Job, Stages


def linkage_merges(
    space: Space,
    method: str,
    weights: np.ndarray | None,
    max_memory: float | None,
    pool: ThreadPool,
    report: Report,
) -> Merges:
    """The merges of two rows or more, by height unless the method lets heights fall.

    Each names the lowest rows of its two clusters, the lower first.
    """
    linkage, stages = Method[method.upper()], Stages(report)
    if copies := find_copies(space, pool):
        zeros = np.column_stack([copies.firsts[copies.rows], copies.rows]), np.zeros(len(copies.rows))
        job = Job(space.take(copies.distinct), linkage, copies.totals(weights), max_memory, pool, stages)
        pairs, heights = _merge(job) if job.space.n > 1 else Merges.none()
        merges = Merges.joined([zeros, (copies.distinct[pairs], heights)])
    else:
        merges = _merge(Job(space, linkage, weights, max_memory, pool, stages))
    stages.until(1)(1, 1)
    return merges if linkage in (Method.CENTROID, Method.MEDIAN) else merges.by_height(pool)


def _merge(job: Job) -> Merges:
    space, has_means = job.space, _has_means(job)
    fits_kdtree = (
        (has_means or job.method == Method.COMPLETE) and space.has_points and space.d <= COLUMN_LIMIT
    )
    route = routes.choose(
        "linkage",
        kdtree=partial(_kdtree_pays, job) if fits_kdtree else None,
        lists=partial(_lists_pay, job) if has_means else None,
        matrix=True,
    )
    return {"kdtree": merge_by_kdtree, "lists": merge_by_lists, "matrix": merge_by_matrix}[route](job)


def _kdtree_pays(job: Job) -> bool:
    space, fewest_rows = job.space, Linkage.COMPLETE_KDTREE_ROWS
    if job.method == Method.COMPLETE:
        return space.d < len(fewest_rows) and space.n >= fewest_rows[space.d]
    if space.n <= Linkage.KDTREE_ROWS or space.d <= Linkage.KDTREE_COLUMNS:
        return space.n > Linkage.KDTREE_ROWS
    search = KdTreeSearch(space.readers[0], space.n, SQUARES, leaf_size(space.d), job.pool)
    share = Linkage.KDTREE_SHARE if job.reducible else Linkage.KDTREE_SHARE_OF_SCANS
    return search.prunes(share, free_rows=Linkage.FREE_VALUES / space.d)


def _has_means(job: Job) -> bool:
    """Whether the distance of two clusters follows from their means, and the rows are at hand."""
    if isinstance(job.space.source, SparseSource):
        linear = job.space.metric in ("sqeuclidean", "cosine")
    elif job.space.has_points:
        linear = job.space.linear
    else:
        return False
    return linear if job.method == Method.AVERAGE else job.squared


def _lists_pay(job: Job) -> bool:
    """Whether means are quicker than a matrix. A caller who limits the memory gets the means."""
    n = job.space.n
    most = Linkage.SPARSE_MATRIX_ROWS if job.reducible else Linkage.SPARSE_MATRIX_ROWS_OF_SCANS
    if job.max_memory is not None:
        return True
    return n > Linkage.MATRIX_ROWS and (job.space.has_points or n > most or 8 * n**2 > memory_left() / 4)

"""The spanning tree of a Dask array. It lies within the union of the trees of each two blocks of rows."""

from __future__ import annotations

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from itertools import combinations
from typing import Any

import dask
import dask.array as da
import numpy as np

from ..._core.progress import Report
from ..._core.threads import SERIAL, ThreadPool
from ..._input.dask_blocks import block_rows, combined_in_tree, in_row_blocks
from ..._input.forms import check_shape
from ..._input.rows import Rows
from ..._kernels.dendrogram.labeling import closes_cycle
from ..._metrics import Metric, Space, as_space, pool_for
from ..._metrics.catalog import ALIASES
from ..merges import Merges
from .spanning import tree_and_cores

# Each block meets every other, so many small chunks are joined into about this many, of up to this size.
USUAL_BLOCKS = 8
LARGEST_JOINED_BYTES = 256e6
PAIRS_IN_A_STEP = 512


@dataclass(frozen=True)
class Job:
    """What each task knows. Its methods run on the workers."""

    n: int
    metric: Metric
    params: Mapping[str, Any]
    missing: str
    threads: int

    def space(self, rows: Any, pool: ThreadPool) -> Space:
        return as_space(rows, self.metric, self.params, missing=self.missing, pool=pool)

    def checked(self, block: Any, first_row: int) -> Rows:
        rows = block_rows(block, first_row)
        with pool_for(self.metric, self.threads) as pool:
            self.space(rows, pool)
        return rows

    def span(self, *blocks: Rows) -> Merges:
        ranges = [range(rows.first_row, rows.first_row + rows.n) for rows in blocks]
        with pool_for(self.metric, self.threads) as pool:
            try:
                edges, lengths = tree_and_cores(self.space(Rows.joined(blocks), pool), None, pool)[0]
            except ValueError as error:
                parts = " and then ".join(f"X[{part.start}:{part.stop}]" for part in ranges)
                raise ValueError(f"{error} (counting the rows of {parts})") from error
        numbers = np.concatenate([np.arange(part.start, part.stop, dtype=np.int64) for part in ranges])
        return Merges(numbers[edges], lengths)

    def unite(self, forests: list[Merges]) -> Merges:
        """Kruskal's algorithm on their edges."""
        pairs, lengths = Merges.joined(forests).by_height(SERIAL, ties_by_row=True)
        kept = ~closes_cycle(pairs, self.n)
        return Merges(pairs[kept], lengths[kept])


def dask_spanning_tree(
    X: da.Array, metric: Metric, params: Mapping[str, Any], missing: str, threads: int, report: Report
) -> Merges:
    """The spanning tree, built on the active scheduler, with `threads` in each task."""
    X = in_row_blocks(X, lambda n, d: min(n / USUAL_BLOCKS, LARGEST_JOINED_BYTES / (8 * d)))
    check_shape(X.shape, "X")
    job = Job(
        len(X),
        "euclidean" if metric is None else metric,
        _with_statistics(X, metric, params),
        missing,
        threads,
    )
    firsts = np.cumsum([0, *X.chunks[0]]).tolist()
    blocks = [dask.delayed(job.checked)(block, firsts[i]) for i, block in enumerate(X.to_delayed().flat)]
    pairs = list(combinations(blocks, min(len(blocks), 2)))
    found: list[Merges] = []
    for first in range(0, len(pairs), PAIRS_IN_A_STEP):
        report(first, len(pairs))
        forests = [dask.delayed(job.span)(*pair) for pair in pairs[first : first + PAIRS_IN_A_STEP]]
        forest = combined_in_tree(job.unite, forests).compute()
        found = [job.unite([*found, forest]) if found else deepcopy(forest)]  # aligned, and our own
    report(len(pairs), len(pairs))
    return found[0]


def _with_statistics(X: da.Array, metric: Metric, params: Mapping[str, Any]) -> Mapping[str, Any]:
    """Parameters that default to a statistic of the rows must come from all rows, not from two blocks."""
    name = ALIASES.get(metric.lower(), metric.lower()) if isinstance(metric, str) else None
    parameter = {"seuclidean": "V", "mahalanobis": "VI"}.get(name or "")
    if parameter is None or params.get(parameter) is not None:
        return params
    values = X.astype(np.float64)
    values = values - values[:1]  # an offset would cost digits
    covariance = np.atleast_2d(
        (values.var(axis=0, ddof=1) if parameter == "V" else da.cov(values.T)).compute()
    )
    if not np.isfinite(covariance).all():
        raise ValueError(
            f"{name} needs the variances of X, which are not finite: it has NaN or inf, or one row"
        )
    if parameter == "V":
        return {**params, "V": covariance[0]}
    deviations = np.sqrt(covariance.diagonal())
    if (
        not deviations.all()
        or np.linalg.matrix_rank(covariance / np.outer(deviations, deviations)) < X.shape[1]
    ):
        raise ValueError("the covariance of X is singular; pass VI, or drop columns that others determine")
    return {**params, "VI": np.linalg.inv(covariance)}

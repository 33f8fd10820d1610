"""k-means on a Dask array. The blocks stay where they are; centres go out, and totals come back.

What a task returns depends only on its block and its arguments, so Dask may repeat or move any task, or lose
a worker, without changing a bit of the result. A block's labels and bounds are kept only to save time.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from itertools import accumulate
from typing import Any

import dask
import dask.array as da
import numpy as np
from dask.sizeof import sizeof

from ..._core.resources import memory_left
from ..._core.threads import SERIAL, ThreadPool
from ..._input.dask_blocks import block_sizes, combined_in_tree, delayed_blocks, is_dask, joined
from ..._input.forms import check_shape
from ..._input.names import is_frame, match_columns, row_names
from ..._input.per_row import as_weights
from ..._input.rows import Rows
from ..problem.measure import Measure, check_centers, find_units, summarize
from ..problem.objective import find_objective
from ..update.geometric import WeiszfeldSums, add_weiszfeld_sums
from ..update.medians import add_ranks, bisected_medians
from .dask_tasks import Arguments, Block, Totals, add_totals, block_labels, block_totals, on_block, on_rows
from .local import LocalPartition
from .partition import Partition, farthest_of

# Without a cluster, which can spill to disk, blocks are kept only if they take under this share of memory.
KEPT_SHARE = 0.4
# Labels up to this size come to the calling process, and so outlive a cluster.
FETCHED_LABEL_BYTES = 100e6


class DaskData:
    def __init__(
        self, X: Any, measure: Measure, weights: Any, pool: ThreadPool, centers: Rows | None, keep: bool
    ) -> None:
        X = X if centers is None else match_columns(X, centers.columns)
        self._blocks, self.chunks = _open_blocks(X, weights, keep)
        self._checksums: Sequence[int | None] = [None] * len(self._blocks)
        summaries, checksums = dask.compute(
            self.tasks(Block.on_values, summarize, measure),
            [block.checksum for block in self._blocks],
            optimize_graph=False,
        )
        if keep:  # a single pass is right whatever rows it meets
            self._checksums = checksums
        self.n, self.d, self.columns, self.pool = sum(self.chunks), summaries[0].d, summaries[0].columns, pool
        self.units = find_units(summaries, partial(self._each, Block.on_values), measure, centers, pool)

    def tasks(self, method: Callable[..., Any], *arguments: Any) -> list[Any]:
        shared = _shared(method, *arguments)
        return [
            dask.delayed(on_block)(*pair, shared) for pair in zip(self._blocks, self._checksums, strict=True)
        ]

    def _each(self, method: Callable[..., Any], *arguments: Any) -> list[Any]:
        return list(dask.compute(*self.tasks(method, *arguments), optimize_graph=False))

    def each_block(self, task: Callable[..., Any], *arguments: Any) -> list[Any]:
        return self._each(Block.on_points, self.units, task, *arguments)

    def partition(self, centers: np.ndarray, once: bool = False) -> DaskPartition:
        return DaskPartition(self, centers, once)


class DaskPartition(Partition):
    def __init__(self, data: DaskData, centers: np.ndarray, once: bool) -> None:
        self._data, self.objective, self.size = data, data.units.objective, data.n * data.d
        self.pool, self._once = data.pool, once
        self._totals: Totals | None = None
        self.reassign(centers)

    def _tasks(self, task: Callable[..., Any], *arguments: Any) -> list[Any]:
        return self._data.tasks(
            Block.on_partition, self._data.units, self.centers, self._once, task, *arguments
        )

    def _ask(self, combine: Callable[[list[Any]], Any], task: Callable[..., Any], *arguments: Any) -> Any:
        return combined_in_tree(combine, self._tasks(task, *arguments)).compute(optimize_graph=False)

    def each_block(self, task: Callable[..., Any], *arguments: Any) -> list[Any]:
        return list(dask.compute(*self._tasks(task, *arguments), optimize_graph=False))

    def reassign(self, centers: np.ndarray) -> None:
        self.centers, before = centers.copy(), self._totals
        self._totals = totals = self._ask(add_totals, block_totals)
        self.cluster_weights, self.costs = totals.cluster_weights, totals.costs
        self.cost = float(totals.costs.sum())
        self.changed, self.tied = before is None or before.checksum != totals.checksum, totals.tied
        if totals.weiszfeld is not None:
            self.weiszfeld = deepcopy(totals.weiszfeld)  # arrays arrive at any address

    def means(self) -> np.ndarray:
        assert self._totals is not None and self._totals.sums is not None
        anchors, offsets, weights = self._totals.sums
        means = np.where(
            offsets == 0, anchors, (anchors * weights + offsets) / np.where(weights > 0, weights, 1)
        )
        return np.where(weights > 0, means, self.centers)

    def medians(self) -> np.ndarray:
        return bisected_medians(
            self.centers, self.cluster_weights, partial(self._ask, add_ranks, LocalPartition.ranks_about)
        )

    def weiszfeld_about(self, centers: np.ndarray, pivots: np.ndarray) -> WeiszfeldSums:
        return deepcopy(self._ask(add_weiszfeld_sums, LocalPartition.weiszfeld_about, centers, pivots))

    def farthest(self, centers: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        return self._ask(partial(farthest_of, count), LocalPartition.farthest, centers, count)

    def sizes(self) -> np.ndarray:
        return self._ask(sum, LocalPartition.sizes)

    def final_labels(self, order: np.ndarray | None) -> da.Array:
        """They are computed now, since the source may be gone later, or give other rows."""
        k = len(self.centers)
        numbers = (np.arange(k) if order is None else np.argsort(order)).astype(np.min_scalar_type(k - 1))
        blocks = dask.persist(*self._tasks(block_labels, numbers), optimize_graph=False)
        if self._data.n * numbers.itemsize <= FETCHED_LABEL_BYTES:
            blocks = [dask.delayed(labels) for labels in dask.compute(*blocks)]
        return joined(blocks, self._data.chunks, numbers[:0]).astype(np.int32)


def map_rows(
    task: Callable[[Rows], Any], like: tuple[np.ndarray, ...], X: Any, centers: Rows, metric: str
) -> tuple[da.Array, ...]:
    """Lazy arrays in the chunks of X, with rows as those of `like`, of what `task` gives for each block."""
    X = match_columns(X, centers.columns)
    blocks, shared = delayed_blocks(X), _shared(task)
    sizes = block_sizes(X, blocks)
    d = X.shape[1] if X.ndim == 2 else 1
    check_shape((sum(sizes), d), "X", most_rows=math.inf)
    # A column of objects may hold vectors. What is not known here is checked with each block.
    if not math.isnan(d) and object not in (X.dtypes.tolist() if is_frame(X) else [X.dtype]):
        check_centers(centers, find_objective(metric, d), d, SERIAL)
    results = [dask.delayed(on_rows)(blocks[i], span, shared) for i, span in _spans(sizes).items()]
    return tuple(joined([result[i] for result in results], sizes, kind) for i, kind in enumerate(like))


def _shared(*arguments: Any) -> Any:
    """Arguments that go to each worker once."""
    return dask.delayed(Arguments(arguments), traverse=False)


def _spans(sizes: list[int]) -> dict[int, range]:
    """The rows of each block that has any."""
    return {i: range(stop - sizes[i], stop) for i, stop in enumerate(accumulate(sizes)) if sizes[i]}


def _open_blocks(X: Any, weights: Any, keep: bool) -> tuple[list[Any], list[int]]:
    """A delayed `Block` for each chunk that has rows, and the sizes of all chunks."""
    lazy = is_dask(weights)
    if lazy and weights.ndim != 1:
        raise ValueError(f"weights must have one dimension, but they have {weights.ndim}")
    values, weight_parts = delayed_blocks(X, not lazy), delayed_blocks(weights, False) if lazy else []
    if keep := keep and _have_room(X, values):
        kept = dask.persist(*values, *weight_parts, optimize_graph=False)
        values, weight_parts = list(kept[: len(values)]), list(kept[len(values) :])
    sizes = block_sizes(X, values)
    check_shape((sum(sizes), 1), "X", most_rows=math.inf)
    spans = _spans(sizes)
    own = _lazy_weights(weights, weight_parts, sizes) if lazy else _sliced_weights(weights, X, values, spans)
    blocks = [dask.delayed(Block.open)(values[i], span, own[i]) for i, span in spans.items()]
    return list(dask.persist(*blocks, optimize_graph=False)) if keep else blocks, sizes


def _have_room(X: Any, blocks: list[Any]) -> bool:
    if getattr(dask.base.get_scheduler(), "__self__", None) is not None:  # a cluster
        return True
    size = X.nbytes if isinstance(X, da.Array) else math.nan
    if math.isnan(size):
        size = sum(dask.compute(*map(dask.delayed(sizeof), blocks), optimize_graph=False))
    return size < KEPT_SHARE * memory_left()


def _lazy_weights(weights: Any, parts: list[Any], sizes: list[int]) -> dict[int, Any]:
    """The weights of each block, from parts of any sizes."""
    own_sizes, spans = block_sizes(weights, parts), _spans(sizes)
    if sum(own_sizes) != sum(sizes):
        raise ValueError(
            f"weights must have shape ({sum(sizes)},), one for each row, not ({sum(own_sizes)},)"
        )
    if own_sizes == sizes:
        return dict(enumerate(parts))
    checked = [
        dask.delayed(as_weights)(parts[i], len(span), first_row=span.start)
        for i, span in _spans(own_sizes).items()
    ]
    column = joined(checked, list(filter(None, own_sizes)), np.empty(0)).rechunk([tuple(filter(None, sizes))])
    return dict(zip(spans, column.to_delayed(optimize_graph=False), strict=True))


def _sliced_weights(weights: Any, X: Any, blocks: list[Any], spans: dict[int, range]) -> dict[int, Any]:
    if weights is None:
        return dict.fromkeys(spans)
    index = None
    if row_names(weights) is not None and not isinstance(X, da.Array):
        first, *others = dask.compute(*(block.index for block in blocks), optimize_graph=False)
        index = first.append(others)
        index = index if index.is_unique else None  # partitions often count their rows apart
    values: Any = as_weights(weights, sum(map(len, spans.values())), index)
    return {i: dask.delayed(values[span.start : span.stop].copy()) for i, span in spans.items()}

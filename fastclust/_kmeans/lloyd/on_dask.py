"""k-means on a Dask array. The blocks stay where they are; centres go out, and totals come back.

What a task returns depends only on its block and its arguments, so Dask may repeat or move any task, or lose
a worker, without changing a bit of the result. A block's labels and bounds are kept only to save time.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from functools import partial
from itertools import accumulate, chain
from threading import Lock
from typing import Any, NamedTuple

import dask
import dask.array as da
import numpy as np

from ..._core.resources import memory_left
from ..._core.threads import SERIAL, ThreadPool
from ..._input.dask_blocks import block_rows, combined_in_tree, in_row_blocks
from ..._input.forms import column_names, match_columns
from ..._input.per_row import as_weights
from ..._input.rows import Rows
from ..assign.choice import NearestCenters
from ..assign.single_pass import label_once
from ..problem.objective import Objective, check_centers, check_values, find_objective
from ..problem.points import Points
from ..problem.units import Units
from ..update.geometric import WeiszfeldSums, add_weiszfeld_sums
from ..update.medians import add_ranks, bisected_medians
from .local import LocalPartition
from .partition import Partition, farthest_of

# Without a cluster, which can spill to disk, blocks are kept only if they take under this share of memory.
KEPT_SHARE = 0.4


class Block:
    """One block of rows on a worker. Each task uses one thread, since Dask runs one on every core."""

    def __init__(self, rows: Rows, weights: np.ndarray | None) -> None:
        self.rows, self.weights = rows, None if weights is None else np.require(weights, requirements="A")
        self._lock = Lock()
        self._points: Points | None = None
        self._partition: LocalPartition | None = None

    @classmethod
    def open(cls, values: Any, first_row: int, columns: Any, weights: Any) -> Block:
        rows = block_rows(values, first_row, columns)
        if rows.sparse and rows.d == 1:  # it takes no more room, and its medians can then be counted
            rows = replace(rows, values=rows.dense(), starts=None, indices=None)
        return cls(rows, as_weights(weights, rows.n, first_row=first_row))

    def __reduce__(self) -> tuple[Any, ...]:
        return Block, (self.rows, self.weights)

    def __sizeof__(self) -> int:  # by which the scheduler learns not to move it
        return self.rows.values.nbytes

    def extremes(self, objective: Objective) -> tuple[float, float]:
        return check_values(self.rows, objective, SERIAL), 1.0 if self.weights is None else self.weights.max()

    def on_points(self, units: Units, task: Callable[..., Any], *arguments: Any) -> Any:
        with self._lock:
            return task(self._in(units), SERIAL, *arguments)

    def on_partition(
        self, units: Units, centers: np.ndarray, once: bool, task: Callable[..., Any], *arguments: Any
    ) -> Any:
        with self._lock:
            partition, self._partition = self._partition, None  # an interrupted one is not used again
            if partition is None or not np.array_equal(partition.centers, centers):
                reusable = partition is not None and partition.k == len(centers)
                assigner = (
                    partition.assigner
                    if partition and reusable
                    else NearestCenters(self._in(units), SERIAL, once)
                )
                del partition  # Its sums hold the rounding of past iterations, so they are not used again.
                partition = LocalPartition(self._in(units), centers, SERIAL, once=True, assigner=assigner)
            self._partition = partition
            return task(partition, *arguments)

    def _in(self, units: Units) -> Points:
        if self._points is None:
            units.refuse_lost_values(self.rows)
            self._points = Points(self.rows, units, units.weights_in(self.weights))
        return self._points


class DaskData:
    def __init__(
        self, X: Any, metric: str, weights: Any, pool: ThreadPool, centers: Rows | None, keep: bool
    ) -> None:
        self.array, self.columns = _array_and_columns(X, centers)
        (self.n, self.d), self.pool = self.array.shape, pool
        objective = find_objective(metric, self.d)
        magnitude = check_centers(centers, objective, self.d, pool)
        self.blocks = [
            dask.delayed(Block.open)(
                values, first_row, dask.delayed(self.columns, traverse=False), block_weights
            )
            for values, first_row, block_weights in zip(
                self.array.to_delayed().flat,
                _first_rows(self.array),
                _in_step(weights, self.array),
                strict=True,
            )
        ]
        on_cluster = getattr(dask.base.get_scheduler(), "__self__", None) is not None
        if keep and (on_cluster or self.array.nbytes < KEPT_SHARE * memory_left()):
            self.blocks = list(dask.persist(*self.blocks))
        magnitudes, heaviest = zip(*dask.compute(*self.tasks(Block.extremes, objective)), strict=True)
        if max(heaviest) == 0:
            raise ValueError("weights are all zero")
        self.units = Units.covering(objective, max(magnitude, *magnitudes), max(heaviest))

    def tasks(self, method: Callable[..., Any], *arguments: Any) -> list[Any]:
        shared = dask.delayed(_Arguments(arguments), traverse=False)  # sent to each worker once
        return [dask.delayed(_call)(method, block, shared) for block in self.blocks]

    def each_block(self, task: Callable[..., Any], *arguments: Any) -> list[Any]:
        return list(dask.compute(*self.tasks(Block.on_points, self.units, task, *arguments)))

    def partition(self, centers: np.ndarray, once: bool = False) -> DaskPartition:
        return DaskPartition(self, centers, once)


class _Arguments:
    """Keeps Dask from looking for tasks among them."""

    def __init__(self, values: tuple[Any, ...]) -> None:
        self.values = values

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.values = deepcopy(state["values"])  # arrays arrive at any address, but kernels need them aligned


def _call(method: Callable[..., Any], block: Block, arguments: _Arguments) -> Any:
    return method(block, *arguments.values)


class DaskPartition(Partition):
    def __init__(self, data: DaskData, centers: np.ndarray, once: bool) -> None:
        self._data, self.objective, self.size = data, data.units.objective, data.n * data.d
        self._once = once
        self._totals: Totals | None = None
        self.reassign(centers)

    def _ask(self, combine: Callable[[list[Any]], Any], task: Callable[..., Any], *arguments: Any) -> Any:
        data = self._data
        tasks = data.tasks(Block.on_partition, data.units, self.centers, self._once, task, *arguments)
        return combined_in_tree(combine, tasks).compute(optimize_graph=False)

    def each_block(self, task: Callable[..., Any], *arguments: Any) -> list[Any]:
        return self._ask(_chained, partial(_listed, task), *arguments)

    def reassign(self, centers: np.ndarray) -> None:
        self.centers, before = centers.copy(), self._totals
        self._totals = totals = self._ask(add_totals, block_totals)
        self.cluster_weights, self.costs = totals.cluster_weights, totals.costs
        self.cost = float(totals.costs.sum())
        self.changed, self.tied = before is None or before.checksum != totals.checksum, totals.tied
        if totals.weiszfeld is not None:
            self.weiszfeld = totals.weiszfeld

    def means(self) -> np.ndarray:
        assert self._totals is not None and self._totals.sums is not None
        anchors, offsets = self._totals.sums
        cluster_weights = np.where(self.cluster_weights > 0, self.cluster_weights, 1)[:, None]
        means = np.where(offsets == 0, anchors, (anchors * cluster_weights + offsets) / cluster_weights)
        return np.where(self.cluster_weights[:, None] > 0, means, self.centers)

    def medians(self) -> np.ndarray:
        return bisected_medians(
            self.centers, self.cluster_weights, partial(self._ask, add_ranks, LocalPartition.ranks_about)
        )

    def weiszfeld_about(self, centers: np.ndarray, pivots: np.ndarray) -> WeiszfeldSums:
        return self._ask(add_weiszfeld_sums, LocalPartition.weiszfeld_about, centers, pivots)

    def farthest(self, centers: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        return self._ask(partial(farthest_of, count), LocalPartition.farthest, centers, count)

    def sizes(self) -> np.ndarray:
        return self._ask(sum, LocalPartition.sizes)

    def final_labels(self, order: np.ndarray | None) -> da.Array:
        centers = self.centers if order is None else self.centers[order]
        task = partial(_label_block, self._data.units, centers)
        return _joined(task, (np.empty(0, np.int32),), self._data.array, None)[0]


class Totals(NamedTuple):
    cluster_weights: np.ndarray
    costs: np.ndarray
    tied: bool
    checksum: int  # of the labels
    sums: list[np.ndarray] | None  # for means: anchors, and the sums of offsets from them
    weiszfeld: WeiszfeldSums | None  # for geometric medians


def block_totals(partition: LocalPartition) -> Totals:
    sums = partition.anchored_sums() if partition.objective.center_kind == "mean" else None
    weiszfeld = partition.weiszfeld if partition.objective.root else None
    checksum = zlib.crc32(partition.labels.data)
    return Totals(partition.cluster_weights, partition.costs, partition.tied, checksum, sums, weiszfeld)


def add_totals(parts: list[Totals]) -> Totals:
    cluster_weights, costs, tied, checksums, sums, weiszfelds = zip(*parts, strict=True)
    weights, total_sums = np.array(cluster_weights), None
    if sums[0] is not None:
        anchors, offsets = map(np.array, zip(*sums, strict=True))
        common = anchors[np.argmax(weights, axis=0), np.arange(weights.shape[1])]
        total_sums = [common, (offsets + weights[:, :, None] * (anchors - common)).sum(axis=0)]
    weiszfeld = None if weiszfelds[0] is None else add_weiszfeld_sums(list(weiszfelds))
    return Totals(
        weights.sum(axis=0), np.sum(costs, axis=0), any(tied), hash(checksums), total_sums, weiszfeld
    )


def _listed(task: Callable[..., Any], *arguments: Any) -> list[Any]:
    return [task(*arguments)]


def _chained(parts: list[list[Any]]) -> list[Any]:
    return list(chain(*parts))


def _label_block(units: Units, centers: np.ndarray, rows: Rows) -> tuple[np.ndarray]:
    points = Points(rows, units)
    return (label_once(points, points.centers_at(centers), SERIAL),)


def map_rows(
    task: Callable[[Rows], Any], like: tuple[np.ndarray, ...], X: Any, centers: Rows, metric: str
) -> Any:
    """Lazy arrays, with rows as those of `like`, of what `task` gives for each block."""
    array, columns = _array_and_columns(X, centers)
    check_centers(centers, find_objective(metric, array.shape[1]), array.shape[1], SERIAL)
    return _joined(task, like, array, columns)


def _joined(task: Callable[[Rows], Any], like: tuple[np.ndarray, ...], array: da.Array, columns: Any) -> Any:
    shared = dask.delayed(_Arguments((task, columns)), traverse=False)
    results = [
        dask.delayed(_map_block)(values, first_row, shared)
        for values, first_row in zip(array.to_delayed().flat, _first_rows(array), strict=True)
    ]
    return tuple(
        da.concatenate(
            [
                da.from_delayed(result[i], (size, *kind.shape[1:]), kind.dtype)
                for result, size in zip(results, array.chunks[0], strict=True)
            ]
        )
        for i, kind in enumerate(like)
    )


def _map_block(values: Any, first_row: int, arguments: _Arguments) -> Any:
    task, columns = arguments.values
    return task(block_rows(values, first_row, columns))


def _array_and_columns(X: Any, centers: Rows | None) -> tuple[da.Array, tuple[Any, ...] | None]:
    X = X if centers is None else match_columns(X, centers.columns)
    return in_row_blocks(X), column_names(X)


def _first_rows(array: da.Array) -> list[int]:
    return list(accumulate(array.chunks[0][:-1], initial=0))


def _in_step(weights: Any, array: da.Array) -> list[Any]:
    """The weights of each block."""
    if weights is None:
        return [None] * array.numblocks[0]
    if not dask.is_dask_collection(weights):
        weights = da.from_array(as_weights(weights, len(array)), chunks=array.chunks[:1])
    column = in_row_blocks(weights)
    if weights.ndim != 1 or len(column) != len(array):
        raise ValueError(f"weights must have shape ({len(array)},), one for each row, not {weights.shape}")
    return list(column[:, 0].rechunk(array.chunks[:1]).to_delayed())

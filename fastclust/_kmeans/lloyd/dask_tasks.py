"""What runs on a Dask worker. Each task uses one thread, since Dask runs one on every core."""

from __future__ import annotations

import zlib
from collections.abc import Callable
from copy import deepcopy
from dataclasses import replace
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from ..._core.threads import SERIAL
from ..._input.dask_blocks import CHANGED, block_rows
from ..._input.names import refuse_other_order, row_names
from ..._input.per_row import as_weights
from ..._input.rows import Rows
from ..assign.choice import NearestCenters
from ..problem.points import Points
from ..problem.units import Units
from ..update.geometric import WeiszfeldSums, add_weiszfeld_sums
from .local import LocalPartition

# A block that is computed again is known by about this many of its rows.
CHECKED_ROWS = 64


class Arguments:
    """Keeps Dask from looking for tasks among them."""

    def __init__(self, values: tuple[Any, ...]) -> None:
        self.values = values

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.values = deepcopy(state["values"])  # arrays arrive at any address, but kernels need them aligned


class Block:
    def __init__(self, rows: Rows, weights: np.ndarray | None) -> None:
        self.rows, self.weights = rows, None if weights is None else np.require(weights, requirements="A")
        parts = [rows.values] if weights is None else [rows.values, weights]
        self.checksum = zlib.crc32(b"".join(_sample_bytes(part) for part in parts))
        self._lock = Lock()
        self._points: Points | None = None
        self._partition: LocalPartition | None = None

    @classmethod
    def open(cls, values: Any, span: range, weights: Any) -> Block:
        rows = _rows_at(values, span)
        if rows.sparse and rows.d == 1:  # it takes no more room, and its medians can then be counted
            rows = replace(rows, values=rows.dense(), starts=None, indices=None)
        refuse_other_order(row_names(weights), row_names(values), "weights")
        return cls(rows, as_weights(weights, rows.n, first_row=span.start))

    def __reduce__(self) -> tuple[Any, ...]:
        return Block, (self.rows, self.weights)

    def __sizeof__(self) -> int:  # by which the scheduler learns not to move it
        return self.rows.values.nbytes

    def on_values(self, task: Callable[..., Any], *arguments: Any) -> Any:
        return task(self.rows, self.weights, SERIAL, *arguments)

    def on_points(self, units: Units, task: Callable[..., Any], *arguments: Any) -> Any:
        with self._lock:
            return task(self._in(units), SERIAL, *arguments)

    def on_partition(
        self, units: Units, centers: np.ndarray, once: bool, task: Callable[..., Any], *arguments: Any
    ) -> Any:
        with self._lock:
            partition, self._partition = self._partition, None  # an interrupted one is not used again
            if partition is None or not np.array_equal(partition.centers, centers):
                points, reusable = self._in(units), partition is not None and partition.k == len(centers)
                assigner = (
                    partition.assigner if partition and reusable else NearestCenters(points, SERIAL, once)
                )
                del partition  # Its sums hold the rounding of past iterations, so they start afresh.
                partition = LocalPartition(points, centers, SERIAL, once=True, assigner=assigner)
            self._partition = partition
            return task(partition, *arguments)

    def _in(self, units: Units) -> Points:
        if self._points is None:
            self._points = Points(units.rows_in(self.rows), units, units.weights_in(self.weights))
        return self._points


def on_block(block: Block, checksum: int | None, shared: Arguments) -> Any:
    if checksum not in (None, block.checksum):
        raise ValueError(CHANGED)
    method, *arguments = shared.values
    return method(block, *arguments)


def on_rows(values: Any, span: range, shared: Arguments) -> Any:
    [task] = shared.values
    return task(_rows_at(values, span))


def _rows_at(values: Any, span: range) -> Rows:
    if values.shape[0] != len(span):
        raise ValueError(CHANGED)
    return block_rows(values, span.start)


def _sample_bytes(values: np.ndarray) -> bytes:
    return values[:: len(values) // CHECKED_ROWS + 1].astype(np.float64).tobytes()


def block_labels(partition: LocalPartition, numbers: np.ndarray) -> np.ndarray:
    return numbers[partition.labels]


class Totals(NamedTuple):
    cluster_weights: np.ndarray
    costs: np.ndarray
    tied: bool
    checksum: int  # of the labels
    sums: list[np.ndarray] | None  # for means: see `DenseMeans.anchored`
    weiszfeld: WeiszfeldSums | None  # for geometric medians


def block_totals(partition: LocalPartition) -> Totals:
    sums = partition.running.anchored() if partition.objective.center_kind == "mean" else None
    weiszfeld = partition.weiszfeld if partition.objective.root else None
    checksum = zlib.crc32(partition.labels.data)
    return Totals(partition.cluster_weights, partition.costs, partition.tied, checksum, sums, weiszfeld)


def add_totals(parts: list[Totals]) -> Totals:
    cluster_weights, costs, tied, checksums, sums, weiszfelds = zip(*parts, strict=True)
    total_sums = None
    if sums[0] is not None:
        anchors, offsets, weights = map(np.array, zip(*sums, strict=True))
        common = np.take_along_axis(anchors, weights.argmax(axis=0)[None], axis=0)[0]
        total_sums = [common, (offsets + weights * (anchors - common)).sum(axis=0), weights.sum(axis=0)]
    weiszfeld = None if weiszfelds[0] is None else add_weiszfeld_sums(list(weiszfelds))
    return Totals(
        np.sum(cluster_weights, axis=0),
        np.sum(costs, axis=0),
        any(tied),
        hash(checksums),
        total_sums,
        weiszfeld,
    )

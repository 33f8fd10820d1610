"""Dask arrays and frames as blocks of whole rows. Dask itself is imported only for those who hold one.

A source may give other rows, or another order, each time it is computed: a merge or a shuffle does. So what
must agree row by row, such as X and its weights, is computed in one graph and without Dask's optimiser,
which would give each collection a copy of their common source.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any
from uuid import uuid4

import numpy as np

from .forms import as_numbers, as_rows, check_shape
from .names import library
from .rows import Rows

# Partial results that one task combines.
FAN_IN = 8
CHANGED = (
    "X gave other rows when it was computed again, as a random or shuffled source does; "
    "pass X.persist(), or write X to files and read those"
)


def is_dask(X: Any) -> bool:
    return library(X) == "dask" and hasattr(type(X), "ndim")


def delayed_blocks(X: Any, optimize: bool = True) -> list[Any]:
    """One for each chunk of rows or partition, even if it is empty."""
    if not _is_array(X):
        blocks = X.to_delayed(optimize_graph=optimize)
        # The optimiser may join partitions, and results could then not be put beside X.
        return blocks if len(blocks) == X.npartitions else X.to_delayed(optimize_graph=False)
    if X.ndim != 1:
        check_shape(X.shape, "X", most_rows=math.inf)
        X = (X.copy().compute_chunk_sizes() if math.isnan(X.shape[1]) else X).rechunk({1: -1})
    return list(X.to_delayed(optimize_graph=optimize).flat)


def block_sizes(X: Any, blocks: Sequence[Any]) -> list[int]:
    """The rows in each of the `delayed_blocks` of X, which are computed unless X knows."""
    import dask

    if _is_array(X) and not math.isnan(X.shape[0]):
        return list(X.chunks[0])
    return list(dask.compute(*(block.shape[0] for block in blocks), optimize_graph=False))


def joined(blocks: Sequence[Any], sizes: Sequence[int], like: np.ndarray) -> Any:
    """A Dask array with these chunks, and rows as those of `like`. `blocks` leaves out the empty ones."""
    import dask.array as da
    from dask.highlevelgraph import HighLevelGraph

    # `da.concatenate` would drop the empty chunks.
    name, keys = f"fastclust-{uuid4().hex}", (block.key for block in blocks)
    layer: Any = {
        (name, i, *[0] * (like.ndim - 1)): next(keys) if size else like for i, size in enumerate(sizes)
    }
    graph = HighLevelGraph.from_collections(name, layer, dependencies=blocks)
    return da.Array(graph, name, (tuple(sizes), *zip(like.shape[1:])), meta=like)


def in_row_blocks(X: Any, least_rows: Callable[[int, int], float] = lambda n, d: 1) -> Any:
    """A Dask array or frame as an array of known size, in blocks of `least_rows(n, d)` or more whole rows."""
    if not _is_array(X):
        X = _frame_as_array(X)
    if math.isnan(X.size):
        X = X.copy().compute_chunk_sizes()
    X = X[:, None] if X.ndim == 1 else X
    enough = least_rows(*check_shape(X.shape, "X", most_rows=math.inf))
    sizes: list[int] = []
    for size in filter(None, X.chunks[0]):
        if sizes and sizes[-1] < enough:
            sizes[-1] += size
        else:
            sizes.append(size)
    return X.rechunk((tuple(sizes), X.shape[1]))


def fetched(*arguments: Any) -> tuple[Any, ...]:
    """The arguments, such as X and its labels. If several are on Dask, those come to memory together."""
    if sum(map(is_dask, arguments)) < 2:
        return arguments
    import dask

    def whole(X: Any) -> Any:
        return X if _is_array(X) else X.repartition(npartitions=1).to_delayed(optimize_graph=False)[0]

    lazy = {i: whole(X) for i, X in enumerate(arguments) if is_dask(X)}
    values = dict(zip(lazy, dask.compute(*lazy.values(), optimize_graph=False), strict=True))
    return tuple(values.get(i, X) for i, X in enumerate(arguments))


def block_rows(block: Any, first_row: int) -> Rows:
    return replace(as_rows(block), first_row=first_row, index=None)


def combined_in_tree(combine: Callable[[list[Any]], Any], results: Sequence[Any]) -> Any:
    """The delayed combination of delayed results, in an order that only their number decides."""
    import dask

    while len(results) > 1:
        results = [dask.delayed(combine)(results[at : at + FAN_IN]) for at in range(0, len(results), FAN_IN)]
    return results[0]


def _is_array(X: Any) -> bool:
    return hasattr(type(X), "chunks")


def _frame_as_array(X: Any) -> Any:
    """Dask's own conversion would give objects for nullable columns."""
    import dask

    blocks = [dask.delayed(as_numbers)(block, "X") for block in X.to_delayed()]
    shapes, dtypes = zip(*dask.compute(*((block.shape, block.dtype) for block in blocks)), strict=True)
    like, sizes = np.empty((0, *max(shapes)[1:]), np.result_type(*dtypes)), [shape[0] for shape in shapes]
    return joined(
        [block.astype(like.dtype) for block, n in zip(blocks, sizes, strict=True) if n], sizes, like
    )

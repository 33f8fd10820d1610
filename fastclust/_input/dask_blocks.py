"""Dask arrays as blocks of whole rows. Dask itself is imported only by those who hold one."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from .forms import as_rows, check_shape
from .rows import Rows

# Partial results that one task combines.
FAN_IN = 8


def is_dask(X: Any) -> bool:
    return type(X).__module__.startswith("dask") and hasattr(X, "ndim")


def in_row_blocks(X: Any, least_rows: Callable[[int, int], float] = lambda n, d: 1) -> Any:
    """A Dask array or frame as an array of known size, in blocks of `least_rows(n, d)` or more whole rows."""
    if hasattr(X, "to_dask_array"):
        X = X.to_dask_array(lengths=True)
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


def block_rows(block: Any, first_row: int, columns: tuple[Any, ...] | None = None) -> Rows:
    return replace(as_rows(block), first_row=first_row, columns=columns)


def combined_in_tree(combine: Callable[[list[Any]], Any], results: Sequence[Any]) -> Any:
    """The delayed combination of delayed results, in an order that only their number decides."""
    import dask

    while len(results) > 1:
        results = [dask.delayed(combine)(results[at : at + FAN_IN]) for at in range(0, len(results), FAN_IN)]
    return results[0]

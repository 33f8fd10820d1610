"""Distances under every metric. `as_space` checks the input and gives a `Space`, which serves them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from .._core.checks import check_choice
from .._core.threads import SERIAL, ThreadPool
from .._input.forms import as_rows, in_memory
from .arguments import refuse_unknown
from .catalog import callable_space, named_space
from .precomputed import given_space, is_distance_matrix
from .space import ABSOLUTES, LARGEST, SQUARES, Space

__all__ = ["ABSOLUTES", "LARGEST", "SQUARES", "Metric", "Space", "as_space"]

Metric = str | Callable[..., float] | None


def as_space(
    X: Any, metric: Metric, params: Mapping[str, Any], *, missing: str = "raise", pool: ThreadPool = SERIAL
) -> Space:
    """The rows of `X` under `metric` and its `params`. None is Euclidean, but refuses a distance matrix."""
    pairwise = check_choice("missing", missing, ("raise", "pairwise")) == "pairwise"
    X = in_memory(X)
    if isinstance(metric, str) and metric.lower() == "precomputed":
        refuse_unknown(params, (), "precomputed")
        return given_space(X, pool)
    rows = as_rows(X)
    if callable(metric):
        pool.size = 1  # it holds the GIL anyway, and need not be safe to call from two threads
        return callable_space(rows, metric, params, pairwise)
    if metric is None:
        if is_distance_matrix(rows, pool):
            raise ValueError(
                "X looks like a distance matrix: it is square and symmetric, with a zero diagonal. "
                "Pass metric='precomputed' if it is one, or metric='euclidean' to cluster its rows"
            )
        metric = "euclidean"
    return named_space(rows, metric, params, pairwise, pool)

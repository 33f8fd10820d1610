"""Distances under every metric. `as_space` checks the input and gives a `Space`, which serves them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from inspect import signature
from typing import Any

from .._core.checks import check_choice, check_flag
from .._core.threads import SERIAL, ThreadPool
from .._input.columns import column_statistics
from .._input.forms import as_rows, in_memory
from .._input.mixed import coded_rows, refuse_identifiers
from .._input.per_row import as_weights
from .arguments import refuse_unknown
from .catalog import METRICS, TAKE_MISSING, TAKE_SCALE, metric_name
from .fitted import FittedMetric, Prototypes
from .precomputed import given_space, is_distance_matrix
from .space import ABSOLUTES, LARGEST, SQUARES, Space

__all__ = ["ABSOLUTES", "LARGEST", "SQUARES", "Metric", "Prototypes", "Space", "as_space", "pool_for"]

Metric = str | Callable[..., float] | None


def pool_for(metric: Metric, threads: int | None) -> ThreadPool:
    """The threads of a call. A function holds the GIL anyway, and need not be safe to call from two."""
    pool = ThreadPool(threads)  # checks the count
    return ThreadPool(1) if callable(metric) else pool


def as_space(
    X: Any,
    metric: Metric,
    params: Mapping[str, Any],
    *,
    missing: str = "raise",
    scale: bool = False,
    weights: Any = None,
    queries: Any = None,
    query_name: str = "queries",
    pool: ThreadPool = SERIAL,
) -> Space:
    """The rows of `X`, and then any `queries`, under `metric`. None is Euclidean, but refuses distances.

    `scale` measures the columns in the deviations of `X`, whose rows have these `weights`.
    """
    name = check_metric(metric, params, missing, scale)
    assert name != "callable" or pool.size == 1, "the pool must come from pool_for"
    X = in_memory(X)
    if name == "precomputed":
        if queries is not None:
            raise ValueError(
                f"{query_name} cannot be measured under metric='precomputed'; pass the rows of X"
            )
        return given_space(X, pool)
    rows, categories = coded_rows(X) if name == "gower" else (as_rows(X), None)
    refuse_identifiers(rows, categories or ())
    if metric is None and is_distance_matrix(rows, pool):
        raise ValueError(
            "X looks like a distance matrix: it is square and symmetric, with a zero diagonal. "
            "Pass metric='precomputed' if it is one, or metric='euclidean' to cluster its rows"
        )
    deviations = None
    if scale:
        rows.check_values(pool, missing == "pairwise")
        deviations = column_statistics(rows, pool, as_weights(weights, rows.n, rows.index)).deviations
    fitted = FittedMetric(metric if callable(metric) else name, dict(params), missing, deviations, categories)
    return fitted.space(rows, queries, query_name, pool)


def check_metric(metric: Metric, params: Mapping[str, Any], missing: str, scale: bool) -> str:
    """The name of the metric, which must take these arguments."""
    name = metric_name(metric)
    pairwise = check_choice("missing", missing, ("raise", "pairwise")) == "pairwise"
    if pairwise and name not in (*TAKE_MISSING, "gower", "callable", "precomputed"):
        known = ", ".join([*TAKE_MISSING, "gower"])
        raise ValueError(f"missing='pairwise' needs one of the metrics {known}, not {metric!r}")
    if check_flag("scale", scale) and name not in TAKE_SCALE:
        if name in ("canberra", "gower", "hamming", "mahalanobis", "seuclidean"):
            raise ValueError(f"{name} already ignores the units of the columns, so leave out scale=True")
        raise ValueError(f"scale=True needs one of the metrics {', '.join(TAKE_SCALE)}, not {metric!r}")
    if params and name != "callable":
        options = signature(METRICS[name]).parameters.values() if name in METRICS else ()
        refuse_unknown(
            params, [option.name for option in options if option.default is not option.empty], name
        )
    return name

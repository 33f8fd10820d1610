"""Every metric, as a function from a `Table` and the metric's parameters to a `Space`."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from .._core.checks import check_number
from .._input.columns import column_statistics, inverse
from .._kernels.distances.source import CallableSource, Shape, Source
from .._kernels.rows.transforms import RowProduct, Transform
from .gower import gower
from .space import ABSOLUTES, LARGEST, SQUARES, Items, Space
from .table import NOTHING_SHARED, OVERFLOWS, Table

EPSILON = 2.0**-52
ROUNDING = 1e-6  # of a value that was computed in float32
LARGEST_RETURNED = 1e280  # by a callable: sums over all pairs must not overflow
OPPOSITE = "one is the negative of the other"


def norm_metric(norm: int, shape: Shape, degree: int, table: Table, w: Any = None) -> Space:
    table, weights = table.weighted(w)
    if table.incomplete:
        return table.formula_space(degree=degree, fault=NOTHING_SHARED)
    if weights is not None and norm != LARGEST:
        table = table.rescaled(np.sqrt(weights) if norm == SQUARES else weights)
    return table.norm_space(norm, shape, degree)


def minkowski(table: Table, p: float = 2, w: Any = None) -> Space:
    if check_number("p", p) == 0:
        raise ValueError("p must be above 0")
    if same := {1: "cityblock", 2: "euclidean", math.inf: "chebyshev"}.get(p):
        return METRICS[same](replace(table, metric=same), w)
    table, weights = table.weighted(w)
    return table.formula_space(weights, degree=1, parameter=p)


def seuclidean(table: Table, V: Any = None) -> Space:
    variances = None if V is None else table.parameter("V", V)
    if variances is not None and variances.min() <= 0:
        raise ValueError(f"V must be above 0, but column {variances.argmin()} has {variances.min()}")
    deviations = _sample_deviations(table) if variances is None else np.sqrt(variances)
    space = table.rescaled(inverse(deviations)).norm_space(SQUARES, Shape.ROOT, 1)
    return replace(space, learnt={"scales": deviations, "V": np.ones(table.rows.d)} if V is None else {})


def mahalanobis(table: Table, VI: Any = None) -> Space:
    n, d = table.rows.n, table.rows.d
    if VI is None:
        if n <= d:
            raise ValueError(f"the covariance of X, of shape {n, d}, is singular; pass VI, or more rows")
        deviations = _sample_deviations(table)
        values = table.rescaled(inverse(deviations)).copy()
        variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(values[:n].T)))
        if variances[0] <= d * EPSILON * variances[-1]:
            raise ValueError(
                "the covariance of X is singular; pass VI, or drop columns that others determine"
            )
        factor = axes / np.sqrt(variances)
        learnt = {"scales": deviations, "VI": factor @ factor.T}
    else:
        matrix = table.parameter("VI", VI, 2)
        units = np.sqrt(np.abs(matrix.diagonal()) + (matrix.diagonal() == 0))
        precisions, axes = np.linalg.eigh((matrix + matrix.T) / 2 / units / units[:, None])
        if precisions[0] < -ROUNDING * precisions[-1]:
            raise ValueError("VI must be positive semidefinite, as the inverse of a covariance is")
        values, factor, learnt = table.rescaled(units).copy(), axes * np.sqrt(precisions.clip(0)), {}
    table.pool.over(RowProduct(values, np.ascontiguousarray(factor)), len(values), 0.1 * d * d, 8)
    return replace(table.holding(values).norm_space(SQUARES, Shape.ROOT, 1), learnt=learnt)


def _sample_deviations(table: Table) -> np.ndarray:
    deviations, n = column_statistics(table.rows, table.pool).deviations, table.rows.n
    if not deviations.all():
        column = table.rows.column_label(deviations.argmin())
        raise ValueError(f"{column} of X is constant, so {table.metric} cannot divide by its variance")
    return deviations * math.sqrt(n / (n - 1))


def cosine(table: Table, w: Any = None) -> Space:
    table, weights = table.weighted(w)
    if weights is not None:
        table = table.holding(table.transformed(Transform.LEVELED).dense() * np.sqrt(weights))
    if table.incomplete:
        fault = "they share no column, or one is zero in all that they share"
        return table.transformed(Transform.LEVELED).formula_space(fault=fault)
    for rows in table.parts:
        rows.refuse_zero_rows(table.pool)
    return table.norm_space(SQUARES, Shape.HALF, 0, unit=True)


def correlation(table: Table, w: Any = None, centered: bool = True) -> Space:
    if not centered:
        return cosine(replace(table, metric="cosine"), w)
    table, weights = table.weighted(w)
    if table.incomplete:
        fault = "they share fewer than two columns, or one is constant in those that they share"
        return table.transformed(Transform.LEVELED).formula_space(fault=fault)
    if weights is None:
        return table.transformed(Transform.CENTERED, unit=True).norm_space(SQUARES, Shape.HALF, 0)
    values, weights = table.transformed(Transform.CENTERED).dense(), weights / weights.max()
    means = np.average(values, 1, weights, keepdims=True)
    return cosine(table.holding((values - means) * np.sqrt(weights)))


def spearman(table: Table) -> Space:
    return table.transformed(Transform.RANKS, unit=True).norm_space(SQUARES, Shape.HALF, 0)


def haversine(table: Table) -> Space:
    if table.rows.d != 2:
        raise ValueError(f"haversine needs two columns, latitude and longitude, but X has {table.rows.d}")
    angles = table.dense()
    for row in np.flatnonzero(abs(angles[:, 0]) > math.pi / 2 * (1 + ROUNDING)):
        raise table.bad_row(row, "has a latitude beyond pi/2", "convert degrees with numpy.radians")
    points = np.empty((len(angles), 3))

    def on_sphere(start: int, stop: int) -> None:
        sines, cosines = np.sin(angles[start:stop].T), np.cos(angles[start:stop].T)
        points[start:stop].T[:] = cosines[0] * cosines[1], cosines[0] * sines[1], sines[0]

    table.pool.over(on_sphere, len(angles), 60)
    return table.holding(points).norm_space(SQUARES, Shape.ARC, 1)


def jensenshannon(table: Table) -> Space:
    values = table.dense()
    for row in np.flatnonzero((values < 0).any(axis=1) | ~values.any(axis=1)):
        raise table.bad_row(row, "has a negative value" if values[row].any() else "is all zeros")
    values = table.transformed(Transform.LEVELED).dense()  # so that no sum overflows
    values /= values.sum(axis=1, keepdims=True)
    return table.holding(values).formula_space()


def formula_metric(table: Table, w: Any = None) -> Space:
    table, weights = table.weighted(w)
    return table.formula_space(weights, fault=OPPOSITE if table.metric == "braycurtis" else OVERFLOWS)


def boolean_metric(table: Table, w: Any = None) -> Space:
    return formula_metric(table.holding(table.dense() != 0), w)


# The metrics of the rows as they are: a norm, its shape, and the power to which a factor enters.
NORM_METRICS = {
    "chebyshev": (LARGEST, Shape.SUM, 1),
    "cityblock": (ABSOLUTES, Shape.SUM, 1),
    "euclidean": (SQUARES, Shape.ROOT, 1),
    "sqeuclidean": (SQUARES, Shape.SUM, 2),
}
BOOLEAN = ("dice", "jaccard", "rogerstanimoto", "russellrao", "sokalsneath", "yule")
METRICS: dict[str, Callable[..., Space]] = {
    **{name: partial(norm_metric, *norm) for name, norm in NORM_METRICS.items()},
    **dict.fromkeys(BOOLEAN, boolean_metric),
    "braycurtis": formula_metric,
    "canberra": formula_metric,
    "correlation": correlation,
    "cosine": cosine,
    "gower": gower,
    "hamming": formula_metric,
    "haversine": haversine,
    "jensenshannon": jensenshannon,
    "mahalanobis": mahalanobis,
    "minkowski": minkowski,
    "seuclidean": seuclidean,
    "spearman": spearman,
}
OTHER_NAMES = {
    "chebyshev": "ch cheb cheby chebychev",
    "cityblock": "c cb cblock l1 manhattan",
    "correlation": "co",
    "cosine": "cos",
    "euclidean": "e eu euclid l2",
    "hamming": "h ha hamm matching",
    "jaccard": "j ja jacc",
    "jensenshannon": "js",
    "mahalanobis": "mah mahal",
    "minkowski": "m mi pnorm",
    "rogerstanimoto": "sokalmichener",
    "seuclidean": "s se",
    "sqeuclidean": "sqe sqeuclid",
}
ALIASES = {alias: name for name, aliases in OTHER_NAMES.items() for alias in aliases.split()}
TAKE_MISSING = ("cityblock", "correlation", "cosine", "euclidean", "sqeuclidean")
TAKE_SCALE = ("chebyshev", "cityblock", "cosine", "euclidean", "minkowski", "sqeuclidean")


def metric_name(metric: object) -> str:
    """A key of METRICS, "precomputed" or "callable". None is Euclidean."""
    if metric is None or callable(metric):
        return "euclidean" if metric is None else "callable"
    if not isinstance(metric, str):
        raise TypeError(f"metric must be a name or a callable, not {metric!r}")
    name = ALIASES.get(metric.lower(), metric.lower())
    if name not in METRICS and name != "precomputed":
        known = ", ".join(sorted([*METRICS, "manhattan", "precomputed"]))
        raise ValueError(f"metric must be a callable or one of {known}, not {metric!r}")
    return name


def callable_space(table: Table, metric: Callable[..., Any], params: Mapping[str, Any]) -> Space:
    items = Items(table.split(table.dense()), table.pool)
    return table.space(items, partial(_callable_source, metric, params))


def _callable_source(metric: Callable[..., Any], params: Mapping[str, Any], items: Items) -> Source:
    for part in items.parts:
        part.values.flags.writeable = False  # each is a view or a copy of our own
    rows = [row for part in items.parts for row in part.values]

    def distance(i: int, j: int) -> float:
        found = metric(rows[i], rows[j], **params)
        try:
            if -ROUNDING <= found <= LARGEST_RETURNED:
                return max(float(found), 0.0)
        except (TypeError, ValueError) as error:
            pair = items.pair_label(i, j)
            raise TypeError(f"metric must return a number, but gave {found!r} for {pair}") from error
        rule = f"metric must return a number from 0 to {LARGEST_RETURNED}"
        raise ValueError(f"{rule}, but gave {found} for {items.pair_label(i, j)}")

    return CallableSource(distance, len(rows))

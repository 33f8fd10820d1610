"""The cost for each of several k, and the k at which it stops falling fast."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._core.progress import Progress, portion, reporting
from .._core.threads import ThreadPool
from .._metrics.silhouette import silhouette
from .kink import suggest_k
from .lloyd.data import Data, LocalData, open_data
from .lloyd.local import LocalPartition
from .lloyd.loop import lloyd, stop_rule
from .lloyd.partition import Partition
from .problem.labels import row_ranges
from .result import KMeansResult, result_of, warn_if_short
from .search.auto import default_fit
from .seeding.sampling import Part, stacked
from .seeding.starts import Seed, check_k, make_rng

EXACT_SILHOUETTE_ROWS = 5000  # with more, silhouettes come from a sample
SILHOUETTE_ROWS = 2500  # of about this size,
SILHOUETTE_ROWS_A_CLUSTER = 30  # and with about this many of each cluster at the least
# Fits of a mapped file keep their labels only within this many bytes in all.
MAPPED_LABEL_BYTES = 50e6


@dataclass(frozen=True, eq=False, repr=False)
class ElbowResult:
    """k-means for several k.

    Attributes
    ----------
    ks : int64 array, ascending
    costs : float64 array
        Never rises.
    silhouettes : float64 array
        The mean silhouette of each fit, NaN where there is one cluster. Euclidean under the default metric.
    fits : tuple of KMeansResult
    k : int or None
        The k at the sharpest kink, or None if none stands out.
    """

    ks: np.ndarray
    costs: np.ndarray
    silhouettes: np.ndarray
    fits: tuple[KMeansResult, ...]
    k: int | None

    def plot(self, ax: Any = None) -> Any:
        """Draw the curve and the suggestion, and return the matplotlib axes."""
        from .._plot.elbow import plot_elbow

        return plot_elbow(self, ax)

    def __repr__(self) -> str:
        verdict = "no k stands out" if self.k is None else f"suggested k = {self.k}"
        lines = [f"ElbowResult: {verdict}", f"{'k':>6}{'cost':>14}{'silhouette':>12}"]
        for k, cost, score in zip(self.ks, self.costs, self.silhouettes, strict=True):
            lines.append(f"{k:>6}{cost:>14.6g}{score:>12.3f}" + "  <-" * bool(k == self.k))
        return "\n".join(lines)


def elbow(
    X: Any,
    ks: Iterable[int],
    *,
    metric: str = "sqeuclidean",
    max_iter: int = 300,
    tol: float | None = None,
    weights: Any = None,
    seed: Seed = 0,
    threads: int | None = None,
    progress: Progress = False,
) -> ElbowResult:
    """Fit the default k-means for each of `ks`, and suggest one.

    Parameters
    ----------
    X, metric, max_iter, tol, weights, seed, threads, progress
        As in `kmeans`.
    ks : iterable of int
        A kink can only be seen between two others, so reach past the k that you expect on both sides.

    Returns
    -------
    ElbowResult

    Examples
    --------
    >>> import fastclust as fc, numpy as np
    >>> X = np.random.default_rng(0).normal(size=(300, 3)) + 10 * np.eye(3).repeat(100, axis=0)
    >>> fc.elbow(X, range(1, 8)).k
    3
    """
    if not isinstance(ks, Iterable) or not (wanted := list(ks)):
        raise ValueError(f"ks must list the numbers of clusters to try, as range(1, 11) does, not {ks!r}")
    rng = make_rng(seed)
    with ThreadPool(threads) as pool, reporting(progress, "elbow") as report:
        data = open_data(X, metric, weights, pool)
        counts = sorted({check_k(k, data, "each of ks") for k in wanted})
        fits, silhouettes, working_costs, last = [], [], [], None
        for done, k in enumerate(counts):
            part = portion(report, done / len(counts), (done + 1) / len(counts))
            stop = stop_rule(data.n * k * data.d, max_iter, tol)
            run = default_fit(data, k, "k-means++", stop, rng, part)
            if last is not None and run.cost > last[1]:  # from the last centres and spares it cannot be
                run = lloyd(data.partition(np.resize(last[0], (k, last[0].shape[1]))), stop)
            last = run.partition.centers.copy(), run.cost
            working_costs.append(run.cost)  # the user's may be below the range of float64
            silhouettes.append(_mean_silhouette(data, run.partition, rng))
            fits.append(_light(result_of(run, data, by_size=True), data, len(counts)))
            del run
            part(1, 1)
    warn_if_short(fits[-1], stacklevel=3)
    costs = np.array([fit.cost for fit in fits])
    best = suggest_k(np.array(counts), np.array(working_costs), np.array(silhouettes), data.units.objective)
    return ElbowResult(np.array(counts, np.int64), costs, np.array(silhouettes), tuple(fits), best)


def _light(fit: KMeansResult, data: Data, fits: int) -> KMeansResult:
    mapped = isinstance(data, LocalData) and data.points.rows.mapped
    return replace(fit, labels=None) if mapped and 4 * data.n * fits > MAPPED_LABEL_BYTES else fit


def _mean_silhouette(data: Data, partition: Partition, rng: np.random.Generator) -> float:
    if np.count_nonzero(partition.cluster_weights) < 2:
        return np.nan
    share = 1 if data.n <= EXACT_SILHOUETTE_ROWS else SILHOUETTE_ROWS / data.n
    chances = np.clip(SILHOUETTE_ROWS_A_CLUSTER / np.maximum(partition.sizes(), 1), share, 1)
    blocks = partition.each_block(_sample_clusters, chances, int(rng.integers(2**63)))
    parts, labels = zip(*(piece for block in blocks for piece in block), strict=True)
    rows, weights = stacked(parts)
    clusters = np.concatenate(labels)
    if len(np.unique(clusters)) < 2:
        return np.nan
    metric = "euclidean" if data.units.objective.name == "sqeuclidean" else data.units.objective.name
    return float(
        np.average(silhouette(rows, clusters, metric=metric, threads=data.pool.size), weights=weights)
    )


def _sample_clusters(
    partition: LocalPartition, chances: np.ndarray, seed: int
) -> list[tuple[Part, np.ndarray]]:
    points, pieces = partition.points, []
    rng = np.random.default_rng([seed, points.rows.first_row])
    for start, stop in row_ranges(points.n):
        chosen = start + np.flatnonzero(rng.random(stop - start) < chances.take(partition.labels[start:stop]))
        if points.weights is not None:
            chosen = chosen[points.weights[chosen] > 0]
        labels = partition.labels[chosen]
        weights = (1 if points.weights is None else points.weights[chosen]) / chances[labels]
        pieces.append(((points.rows.take(chosen), weights), labels))
    return pieces

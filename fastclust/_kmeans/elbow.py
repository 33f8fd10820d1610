"""The cost for each of several k, and the k at which it stops falling fast."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from .._core.progress import Progress, Report, portion, reporting, silent
from .._core.threads import ThreadPool
from .._input.forms import as_rows
from .._kernels.kmeans.seeding.sampler import Sampler
from .._kernels.rows.flags import flagged
from .._metrics import as_space
from .._metrics.silhouette import silhouettes_in
from .assign.single_pass import all_rdists
from .kink import WINDOW, Candidate, crowding, rank_kinks
from .lloyd.data import Data, LocalData, open_data
from .lloyd.local import LocalPartition
from .lloyd.loop import Run, stop_rule
from .lloyd.partition import Partition
from .problem.measure import Measure
from .problem.points import Points
from .result import KMeansResult, result_of, warn_if_short
from .search.auto import default_fit, finish
from .search.runs import each_run
from .search.several_k import shared_starts
from .seeding.sampling import Part, stacked
from .seeding.starts import Seed, check_k, make_rng

EXACT_SILHOUETTE_ROWS = 5000  # with more, silhouettes come from a sample
SILHOUETTE_ROWS = 2500  # of about this size,
SILHOUETTE_ROWS_A_CLUSTER = 30  # and with about this many of each cluster at the least
CROWDING_PAIRS = 2**21  # of a row and a centre; more are not needed
# Fits of a mapped file keep their labels only within this many bytes in all.
MAPPED_LABEL_BYTES = 50e6
SEARCH_SHARE = 0.2  # of the progress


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
        One for each k, as good as that of `kmeans`.
    k : int or None
        The first candidate, if it is clear.
    candidates : tuple of (k, strength)
        Up to three kinks of the curve, strongest first. A strength from 1 up is clear.
    """

    ks: np.ndarray
    costs: np.ndarray
    silhouettes: np.ndarray
    fits: tuple[KMeansResult, ...]
    k: int | None
    candidates: tuple[Candidate, ...] = ()

    def plot(self, ax: Any = None) -> Any:
        """Draw the curve and the suggestion, and return the matplotlib axes."""
        from .._plot.elbow import plot_elbow

        return plot_elbow(self, ax)

    def __repr__(self) -> str:
        verdict = "no k stands out" if self.k is None else f"suggested k = {self.k}"
        lines = [f"ElbowResult: {verdict}", f"{'k':>6}{'cost':>14}{'silhouette':>12}"]
        for k, cost, score in zip(self.ks, self.costs, self.silhouettes, strict=True):
            lines.append(f"{k:>6}{cost:>14.6g}{score:>12.3f}" + "  <-" * bool(k == self.k))
        if self.candidates:
            ranked = ", ".join(f"{k} (strength {strength:.2f})" for k, strength in self.candidates)
            lines.append(f"candidates: {ranked}")
        return "\n".join(lines)


class _Scored(NamedTuple):
    fit: KMeansResult
    cost: float  # in the call's units, since the user's may be below the range of float64
    silhouette: float
    crowding: float


def elbow(
    X: Any,
    ks: Iterable[int],
    *,
    metric: str = "sqeuclidean",
    scale: bool = False,
    missing: str = "raise",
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
    X, metric, scale, missing, max_iter, tol, weights, seed, threads, progress
        As in `kmeans`.
    ks : iterable of int
        A kink shows in what follows it, so reach a few past the largest k that you expect.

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
    fit_seed = seed if isinstance(seed, (int, np.integer)) else int(rng.integers(2**63))
    with ThreadPool(threads) as pool, reporting(progress, "elbow") as report:
        data = open_data(X, Measure.checked(metric, scale, missing), weights, pool)
        counts = sorted({check_k(k, data, "each of ks", searching=True) for k in wanted})
        tried = _with_a_smaller(counts)
        stop_rule(0, max_iter, tol)  # to refuse bad values before the search
        starts = shared_starts(data, tried, make_rng(fit_seed), portion(report, 0, SEARCH_SHARE))

        def fit(k: int, report: Report) -> _Scored:
            rng = make_rng(fit_seed)
            if k in starts:
                stop = stop_rule(data.n * k * data.d, max_iter, tol)
                run = finish(data.partition(starts.pop(k)), stop, report)
            else:
                run = default_fit(data, k, "k-means++", max_iter, tol, rng, report)
            return _scored(run, data, tried, rng)

        # The longest first, so that fits side by side end together.
        curve = list(each_run(fit, tried[::-1], data, tried[-1], portion(report, SEARCH_SHARE, 1)))[::-1]
        for i in range(1, len(curve)):
            if curve[i].cost > curve[i - 1].cost:  # from the last centres and spares it cannot be
                last = data.units.centers_in(as_rows(curve[i - 1].fit.centers))
                starts[tried[i]] = np.resize(last, (tried[i], last.shape[1]))
                curve[i] = fit(tried[i], silent)
        portion(report, 0, 1)(1, 1)
    candidates = rank_kinks(np.array(tried), *np.array([point[1:] for point in curve]).T)
    best = candidates[0].k if candidates and candidates[0].strength >= 1 else None
    fits, _, silhouettes, _ = zip(*curve[-len(counts) :], strict=True)
    warn_if_short(fits[-1], stacklevel=3)
    costs = np.array([fit.cost for fit in fits])
    return ElbowResult(np.array(counts, np.int64), costs, np.array(silhouettes), fits, best, candidates)


def _with_a_smaller(ks: list[int]) -> list[int]:
    """One more k in front, without which no kink could be seen at the first."""
    if len(ks) == 1 or ks[0] == 1:
        return ks
    return [int(ks[0] / WINDOW), *ks]


def _scored(run: Run, data: Data, ks: list[int], rng: np.random.Generator) -> _Scored:
    scores = _separation(data, run.partition, rng)
    fit = result_of(run, data, by_size=True)
    if isinstance(data, LocalData) and data.points.rows.mapped and 4 * data.n * len(ks) > MAPPED_LABEL_BYTES:
        fit = replace(fit, labels=None)
    return _Scored(fit, run.cost, *scores)


def _separation(data: Data, partition: Partition, rng: np.random.Generator) -> tuple[float, float]:
    """The mean silhouette and the crowding of the borders, from a sample that has every cluster."""
    if np.count_nonzero(partition.cluster_weights) < 2:
        return np.nan, np.inf
    share = 1 if data.n <= EXACT_SILHOUETTE_ROWS else SILHOUETTE_ROWS / data.n
    chances = np.clip(SILHOUETTE_ROWS_A_CLUSTER / np.maximum(partition.sizes(), 1), share, 1)
    blocks = partition.each_block(_sample_clusters, chances, int(rng.integers(2**63)))
    parts, block_labels = zip(*blocks, strict=True)
    (rows, weights), labels = stacked(parts), np.concatenate(block_labels)
    if labels.min() == labels.max():
        return np.nan, np.inf
    metric = data.units.objective.name.removeprefix("sq")
    whole = rows.dense() if rows.fill_missing else rows  # with stand-ins, since two rows may share no column
    values = silhouettes_in(as_space(whole, metric, {}, pool=data.pool), labels)
    mean = float(np.average(values, weights=weights))
    chosen = np.argsort(labels, kind="stable")[: max(CROWDING_PAIRS // len(chances), 1)]
    points = Points(rows.take(chosen), data.units)
    rdists = all_rdists(points, points.centers_at(partition.centers, fixed=True), data.pool)
    return mean, crowding(rdists, labels[chosen], weights[chosen])


def _sample_clusters(partition: LocalPartition, chances: np.ndarray, seed: int) -> tuple[Part, np.ndarray]:
    points, drawn = partition.points, np.empty(partition.points.n, np.uint8)
    own_seed = int(np.random.default_rng([seed, points.rows.first_row]).integers(2**63))
    step = Sampler(None, partition.labels, None).draw(1 / chances, math.inf, own_seed, drawn)
    partition.pool.over(step, points.n, 3)
    chosen = flagged(drawn, partition.pool)
    if points.weights is not None:
        chosen = chosen[points.weights[chosen] > 0]
    labels = partition.labels[chosen]
    weights = (1 if points.weights is None else points.weights[chosen]) / chances[labels]
    return (points.rows.take(chosen), weights), labels

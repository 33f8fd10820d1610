"""The cost for each of several k, and the k at which it stops falling fast."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from .._core.progress import Progress, Report, portion, reporting, silent
from .._core.threads import ThreadPool
from .._input.forms import as_rows
from .kink import WINDOW, Candidate, rank_kinks
from .lloyd.data import Data, LocalData, open_data
from .lloyd.loop import stop_rule
from .problem.measure import Measure
from .result import KMeansResult, result_of, warn_if_short
from .search.auto import default_fit, finish
from .search.runs import each_run, side_by_side
from .search.several_k import shared_starts
from .seeding.starts import Seed, check_k, make_rng
from .separation import SAMPLE_ROWS, ClusterSample, sample_clusters, samples_at_once, separation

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


class _Sampled(NamedTuple):
    fit: KMeansResult
    cost: float  # in the call's units, since the user's may be below the range of float64
    sample: ClusterSample


class _Point(NamedTuple):
    fit: KMeansResult
    cost: float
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
        curve = _Curve(data, tried, max_iter, tol, fit_seed).points(portion(report, 0, 1))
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


class _Curve:
    def __init__(self, data: Data, ks: list[int], max_iter: int, tol: float | None, seed: Seed) -> None:
        self._data, self._ks, self._max_iter, self._tol, self._seed = data, ks, max_iter, tol, seed
        self._stops = {k: stop_rule(data.n * k * data.d, max_iter, tol) for k in ks}
        self._starts: dict[int, np.ndarray] = {}

    def points(self, report: Report) -> list[_Point]:
        data, ks = self._data, self._ks
        self._starts = shared_starts(data, ks, make_rng(self._seed), portion(report, 0, SEARCH_SHARE))
        # The longest first, so that fits side by side end together.
        curve = self._fit_all(ks[::-1], portion(report, SEARCH_SHARE, 1))[::-1]
        for i in range(1, len(curve)):
            if curve[i].cost > curve[i - 1].cost:  # from the last centres and spares it cannot be
                last = data.units.centers_in(as_rows(curve[i - 1].fit.centers))
                self._starts[ks[i]] = np.resize(last, (ks[i], last.shape[1]))
                curve[i] = self._scored(self._fit(ks[i], silent))
        report(1, 1)
        return curve

    def _fit_all(self, ks: list[int], report: Report) -> list[_Point]:
        data, most, points = self._data, ks[0], []
        if side_by_side(data, most, len(ks)):
            return list(each_run(lambda k, part: self._scored(self._fit(k, part)), ks, data, most, report))
        fits = each_run(self._fit, ks, data, most, report)
        while some := list(islice(fits, samples_at_once(data, most))):
            points += data.pool.map(self._scored, some, len(some) * min(data.n, SAMPLE_ROWS) ** 2)
        return points

    def _fit(self, k: int, report: Report) -> _Sampled:
        data, rng = self._data, make_rng(self._seed)
        if k in self._starts:
            run = finish(data.partition(self._starts.pop(k)), self._stops[k], report)
        else:
            run = default_fit(data, k, "k-means++", self._max_iter, self._tol, rng, report)
        sample = sample_clusters(run.partition, data.n, rng)
        fit = result_of(run, data, by_size=True)
        mapped = isinstance(data, LocalData) and data.points.rows.mapped
        if mapped and 4 * data.n * len(self._ks) > MAPPED_LABEL_BYTES:
            fit = replace(fit, labels=None)
        return _Sampled(fit, run.cost, sample)

    def _scored(self, sampled: _Sampled) -> _Point:
        return _Point(sampled.fit, sampled.cost, *separation(sampled.sample, self._data))

"""`kmeans`: its arguments, its three algorithms, and restarts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._core.checks import check_choice, check_int, counted
from .._core.progress import Progress, Report, portion, reporting
from .._core.threads import ThreadPool
from .._input.forms import as_start
from .limits.data import LimitedData, refuse_unsupported
from .lloyd.data import Data, LocalData, open_data
from .lloyd.loop import SMALL_WORK, lloyd, stop_rule
from .problem.measure import Measure
from .result import KMeansResult, result_of, warn_if_short
from .search.auto import default_fit, finish
from .search.minibatch import minibatch
from .search.runs import each_run
from .seeding.starts import INITS, Seed, check_k, make_rng, start_centers

ALGORITHMS = ("auto", "lloyd", "minibatch")
MOST_RESTARTS = 10


def kmeans(
    X: Any,
    k: int,
    *,
    metric: str = "sqeuclidean",
    scale: bool = False,
    missing: str = "raise",
    min_size: float | None = None,
    max_size: float | None = None,
    algorithm: str = "auto",
    init: Any = "k-means++",
    restarts: int | None = None,
    max_iter: int = 300,
    tol: float | None = None,
    weights: Any = None,
    seed: Seed = 0,
    threads: int | None = None,
    progress: Progress = False,
) -> KMeansResult:
    """Find `k` centres that make the sum of each row's distance to its nearest centre low.

    Parameters
    ----------
    X : array, frame, sparse matrix, memory-mapped array or Dask array of shape (n, d)
        One dimension is one column. X is never written to.
    k : int
    metric : {"sqeuclidean", "euclidean", "manhattan", "cosine"}
        Each comes with the centre that minimises it: mean, geometric median, median, or unit mean.
    scale : bool
        Measure each column in its standard deviations. The centres stay in the units of X.
    missing : {"raise", "pairwise"}
        With ``"pairwise"`` a row's cost covers the columns that it has, and a centre is the mean of the
        values present. It serves the default metric and dense rows.
    min_size, max_size : float, optional
        Limits on each cluster's rows or, with `weights`, on its weight, which may miss them by less than the
        heaviest row. The labels are then the cheapest within the limits, and may differ from `predict`'s.
    algorithm : {"auto", "lloyd", "minibatch"}
        ``"auto"`` gives the lowest cost for the time, and from an array `init` is ``"lloyd"``: the textbook
        loop and nothing else. ``"minibatch"`` is the quickest usable fit.
    init : {"k-means++", "random"} or array of shape (k, d)
        With an array the clusters keep its order. Otherwise they are numbered by falling size.
    restarts : int, optional
        Independent runs, of which the cheapest is kept. By default one, or under ``"lloyd"`` up to 10 on
        small data. An array `init` is run once.
    max_iter : int
        The most centre updates in a run. A last assignment follows.
    tol : float, optional
        Stop when an iteration saves no more than this share of the cost; 0 runs until no label changes. By
        default 0, 1e-6 or 1e-4, as ``n * k * d`` passes 2e6 and 1e10. With many centres ``"auto"`` then also
        stops where further iterations would take long; give a `tol` to make it go on.
    weights : array of shape (n,), optional
        Not negative. An integer weight acts as that many copies of the row.
    seed : int, numpy.random.Generator or None
        None draws a fresh one.
    threads : int, optional
        By default ``OMP_NUM_THREADS``, or else all CPUs that the process may use. Never changes the result.
    progress : bool or callable
        True shows a tqdm bar. A callable gets ``(done, total)``.

    Returns
    -------
    KMeansResult
        Without size limits every label is the nearest returned centre. The cost covers all rows.

    Examples
    --------
    >>> import fastclust as fc
    >>> fit = fc.kmeans([[0, 0], [0, 2], [9, 9], [0, 1]], 2)
    >>> fit.centers.tolist(), fit.labels.tolist(), fit.cost
    ([[0.0, 1.0], [9.0, 9.0]], [0, 0, 1, 0], 2.0)
    """
    measure = Measure.checked(metric, scale, missing)
    options = algorithm, init, restarts, max_iter, tol, weights, seed, threads, progress
    fit = fit_kmeans(X, k, measure, *options, min_size=min_size, max_size=max_size)
    warn_if_short(fit, stacklevel=3)
    return fit


def fit_kmeans(
    X: Any,
    k: int,
    metric: str | Measure = "sqeuclidean",
    algorithm: str = "auto",
    init: Any = "k-means++",
    restarts: int | None = None,
    max_iter: int = 300,
    tol: float | None = None,
    weights: Any = None,
    seed: Seed = 0,
    threads: int | None = None,
    progress: Progress = False,
    min_size: float | None = None,
    max_size: float | None = None,
) -> KMeansResult:
    """`kmeans`, without its warning."""
    check_choice("algorithm", algorithm, ALGORITHMS)
    given = None if isinstance(init, str) and check_choice("init", init, INITS) else as_start(init, X)
    restarts = None if restarts is None else check_int("restarts", restarts, 1)
    rng = make_rng(seed)
    if limited := min_size is not None or max_size is not None:
        refuse_unsupported(X, algorithm)
    with ThreadPool(threads) as pool, reporting(progress, "k-means") as report:
        data = open_data(X, metric, weights, pool, given)
        k = check_k(k, data, searching=algorithm == "minibatch" or (algorithm == "auto" and given is None))
        if limited:
            data = LimitedData(data, k, min_size, max_size)
        if given is not None and given.n != k:
            raise ValueError(f"init has {counted(given.n, 'centre')}, but k is {k}")
        start = init if given is None else data.units.centers_in(given)
        plan = Plan(k, algorithm, start, max_iter, tol)
        count = 1 if given is not None else restarts or _usual_restarts(data, plan)
        whole = portion(report, 0, 1)
        fit = plan.fit(data, rng, whole) if count == 1 else _best_of(count, plan, data, rng, whole)
        whole(1, 1)
    return fit


@dataclass(slots=True)
class Plan:
    k: int
    algorithm: str
    start: str | np.ndarray
    max_iter: int
    tol: float | None

    def fit(self, data: Data, rng: np.random.Generator, report: Report) -> KMeansResult:
        k, start = self.k, self.start
        stop = stop_rule(data.n * k * data.d, self.max_iter, self.tol)
        if self.algorithm == "minibatch":
            run = minibatch(data, k, start, stop, rng, report)
        elif not isinstance(start, str):
            run = lloyd(data.partition(start), stop, report)
        elif self.algorithm == "auto" and isinstance(data, LimitedData):
            free = default_fit(data.free, k, start, self.max_iter, self.tol, rng, portion(report, 0, 0.2))
            centers = free.partition.centers
            del free
            run = finish(data.partition(centers), stop, portion(report, 0.2, 1))
        elif self.algorithm == "auto":
            run = default_fit(data, k, start, self.max_iter, self.tol, rng, report)
        else:
            centers = start_centers(data, k, start, rng, portion(report, 0, 0.3))
            run = lloyd(data.partition(centers), stop, portion(report, 0.3, 1))
        return result_of(run, data, by_size=isinstance(start, str))


def _usual_restarts(data: Data, plan: Plan) -> int:
    """The default search spends its time on swaps, which gain more."""
    if plan.algorithm != "lloyd" or not isinstance(data, LocalData):
        return 1
    return int(min(max(SMALL_WORK / (data.n * plan.k * (data.d + 8)), 1), MOST_RESTARTS))


def _best_of(count: int, plan: Plan, data: Data, rng: np.random.Generator, report: Report) -> KMeansResult:
    seeds = rng.integers(2**63, size=count).tolist()
    runs = each_run(lambda seed, part: plan.fit(data, make_rng(seed), part), seeds, data, plan.k, report)
    costs: list[float] = []
    for fit in runs:
        if not costs or fit.cost < min(costs):
            best = fit
        costs.append(fit.cost)
    return replace(best, restart_costs=np.array(costs))

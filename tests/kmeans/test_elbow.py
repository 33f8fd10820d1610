import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.datasets import load_iris, load_wine
from sklearn.metrics import silhouette_score
from sklearn.preprocessing import scale

import fastclust as fc
from fastclust._core import routes
from fastclust._kmeans import elbow
from fastclust._kmeans.search import auto

from ..naive import kmeans as naive
from .tables import planted


def blobs(k, d, n=1500):
    rng = np.random.default_rng(k)
    return 12 * np.eye(k, d)[np.arange(n) % k] + rng.normal(size=(n, d))


@pytest.mark.parametrize("metric", naive.METRICS)
@pytest.mark.parametrize(("k", "d"), [(2, 2), (5, 8), (9, 30)])
def test_planted_k_is_suggested(metric, k, d):
    X = blobs(k, d)
    result = fc.elbow(X, range(1, 14), metric=metric)
    assert result.k == k and f"suggested k = {k}" in repr(result)
    assert (np.diff(result.costs) <= 0).all() and np.isnan(result.silhouettes[0])
    assert [len(fit.centers) for fit in result.fits] == result.ks.tolist() == list(range(1, 14))
    assert result.costs.tolist() == [fit.cost for fit in result.fits]
    expected = silhouette_score(X, result.fits[k - 1].labels, metric=metric.removeprefix("sq"))
    assert result.silhouettes[k - 1] == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["random", "normal"])
@pytest.mark.parametrize("d", [1, 2, 3, 4, 10, 50])
def test_no_k_stands_out_without_clusters(kind, d):
    result = fc.elbow(getattr(np.random.default_rng(0), kind)(size=(800, d)), range(1, 12))
    strengths = [candidate.strength for candidate in result.candidates]
    assert result.k is None and len(strengths) == 3 and strengths == sorted(strengths, reverse=True)
    assert f"candidates: {result.candidates[0].k} (strength 0." in repr(result)


def test_a_stretched_cloud_is_not_two_clusters():
    X = np.random.default_rng(0).normal(size=(1000, 4)) / [1, 2, 3, 4]
    assert fc.elbow(X, range(1, 8)).k is None


@pytest.mark.parametrize(("load", "right"), [(load_iris, {2, 3}), (load_wine, {3})])
@pytest.mark.parametrize("first", [1, 2])
def test_standardised_tutorial_tables(load, right, first):
    result = fc.elbow(scale(load().data), range(first, 11))
    assert result.k in right and result.k == result.candidates[0].k


def test_four_segments_around_a_larger_one():
    rng = np.random.default_rng(0)
    centers = np.repeat([[55, 50], [86, 82], [88, 17], [26, 21], [26, 79]], [80, 40, 35, 23, 22], axis=0)
    assert fc.elbow(centers + rng.normal(size=(200, 2)) * [11, 9], range(1, 11)).k == 5


@pytest.mark.parametrize("k", [2, 5])
def test_the_first_k_can_be_suggested(k):
    result = fc.elbow(blobs(k, 5, 300), range(k, 11))
    assert result.k == k and result.ks[0] == k and len(result.fits) == len(result.costs) == 11 - k


def test_the_noise_of_the_search_is_no_kink():
    # Tight topics of ever smaller size, which give a smooth curve but many local optima.
    rng = np.random.default_rng(0)
    shares = 1 / np.arange(5, 205)
    X = rng.normal(size=(200, 16))[rng.choice(200, 1500, p=shares / shares.sum())]
    X += rng.normal(0, 0.5, X.shape)
    assert [fc.elbow(X, range(60, 72), metric="cosine", seed=seed).k for seed in range(2)] == [None] * 2


@pytest.mark.parametrize("n", [500, 30_000])
def test_far_apart_k_get_the_fits_of_kmeans(n):
    X = np.random.default_rng(0).random((n, 5))
    for fit in fc.elbow(X, [3, 7, 40], seed=4).fits:
        np.testing.assert_array_equal(fit.centers, fc.kmeans(X, len(fit.centers), seed=4).centers)


def many_optima(kind):
    rng = np.random.default_rng(0)
    noise = rng.standard_t(2, (6000, 3)) if kind == "heavy tails" else rng.normal(size=(6000, 3))
    return noise + 12 * rng.normal(size=(30, 3))[rng.integers(30, size=6000)]


@pytest.mark.parametrize("kind", ["gaussian", "heavy tails"])
@pytest.mark.parametrize("ks", [range(12, 32), range(4, 36, 4), [2, 3, 4, 5, 6, 20, 28, 29, 30, 31, 32]])
def test_near_k_are_searched_together_and_cost_no_more(kind, ks):
    X = many_optima(kind)
    with routes.forced("several k", "together"):
        result = fc.elbow(X, ks)
    shares = result.costs / [fc.kmeans(X, k).cost for k in ks]
    assert [len(fit.centers) for fit in result.fits] == list(ks)
    assert shares.mean() < 1.002 and shares.max() < 1.02
    np.testing.assert_array_equal(result.fits[-1].labels, result.fits[-1].predict(X))


def test_a_search_together_is_the_same_on_any_threads():
    X = many_optima("gaussian")
    one, many = (fc.elbow(X, range(1, 20), threads=threads) for threads in (1, 5))
    assert one.costs.tolist() == many.costs.tolist() and one.candidates == many.candidates


@pytest.mark.parametrize("metric", naive.METRICS)
def test_k_may_reach_the_number_of_rows(metric):
    X = np.random.default_rng(0).normal(size=(7, 3))
    result = fc.elbow(X, range(1, 8), metric=metric)
    assert (np.diff(result.costs) < 0).all() and result.costs[-1] == pytest.approx(0, abs=1e-12)


def test_the_curve_never_rises_even_if_a_search_fails(monkeypatch):
    def poor(data, k, init, max_iter, tol, rng, report):
        centers = data.points.pick(range(k) if k < 5 else range(0, 4 * k, 4))
        return auto.lloyd(data.partition(centers), auto.StopRule(0, 0))

    monkeypatch.setattr(elbow, "default_fit", poor)
    costs = fc.elbow(planted(400, 2, 4)[0], [4, 5]).costs
    assert costs[1] <= costs[0]


@pytest.mark.parametrize("form", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("n", [5000, 20_000])
def test_a_sample_for_silhouettes_keeps_every_cluster(n, form):
    X = np.r_[np.random.default_rng(0).normal(size=(n, 2)), np.full((3, 2), 1e4)]
    result = fc.elbow(form(X), [2, 3])
    exact = [fc.silhouette(X, fit.labels).mean() for fit in result.fits]
    assert result.fits[0].sizes.tolist() == [n, 3]
    np.testing.assert_allclose(result.silhouettes, exact, atol=0.02)


def test_few_different_rows():
    with pytest.warns(UserWarning, match="different row") as caught:
        result = fc.elbow(np.resize(np.eye(3), (90, 3)), range(1, 7))
    assert result.k == 3 and len(caught) == 1


def test_ks_are_sorted_and_checked():
    X = blobs(3, 3, 60)
    assert fc.elbow(X, [5, 2, 5, 3]).ks.tolist() == [2, 3, 5] and fc.elbow(X, [4]).k is None
    for ks, error in [
        ([], ValueError),
        (5, ValueError),
        ([0, 1], ValueError),
        ([61], ValueError),
        ([1.5], TypeError),
    ]:
        with pytest.raises(error, match="k"):
            fc.elbow(X, ks)


def test_costs_below_the_range_of_float64_still_give_k():
    assert fc.elbow(blobs(3, 3, 300) * 1e-170, range(1, 7)).k == 3


def test_no_more_fits_run_at_once_than_there_are_cpus(monkeypatch):
    running, counts = set(), []

    def counted(data, k, *arguments):
        running.add(k)
        counts.append(len(running))
        run = auto.default_fit(data, k, *arguments)
        running.remove(k)
        return run

    monkeypatch.setattr(elbow, "default_fit", counted)
    monkeypatch.setattr("fastclust._kmeans.search.runs.usable_cpus", lambda: 2)
    fc.elbow(blobs(3, 3, 3000), range(2, 50, 6), threads=8)
    assert len(counts) == 9 and max(counts) <= 2

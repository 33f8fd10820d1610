import numpy as np
import pytest
import scipy.sparse as sp
from sklearn.metrics import silhouette_score

import fastclust as fc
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
@pytest.mark.parametrize("d", [1, 2, 3, 10])
def test_no_k_stands_out_without_clusters(kind, d):
    assert fc.elbow(getattr(np.random.default_rng(0), kind)(size=(2000, d)), range(1, 16)).k is None


def test_the_curve_never_rises_even_if_a_search_fails(monkeypatch):
    def poor(data, k, init, stop, rng, report):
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
    with pytest.warns(UserWarning, match="different rows") as caught:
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

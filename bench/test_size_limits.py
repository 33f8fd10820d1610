"""k-means with limits on the size of each cluster."""

import numpy as np

import fastclust as fc

from .cases import Case, Peer, suite
from .data import mixture
from .kmeans_peers import ITERATIONS, our_lloyd, with_start


def heavy(n, clusters=25):
    """A mixture in two columns with Student-t noise."""
    rng = np.random.default_rng(0)
    centers = rng.standard_normal((clusters, 2))
    return (centers[rng.integers(clusters, size=n)] + 0.7 * rng.standard_t(3, (n, 2))) / np.sqrt([1, 2])


def cost(fit, X, *rest):
    centers, labels = fit
    sizes = np.bincount(labels)
    assert 0.9 * sizes.mean() <= sizes.min() and sizes.max() <= 1.1 * sizes.mean()
    return ((X - centers[labels]) ** 2).sum()


def ours(X, k, **options):
    fit = fc.kmeans(X, k, min_size=9 * len(X) // (10 * k), max_size=11 * len(X) // (10 * k), **options)
    return fit.centers, fit.labels


def constrained(module, X):
    limits = {"size_min": 9 * len(X) // 500, "size_max": 11 * len(X) // 500}
    model = module.KMeansConstrained(50, n_init=1, random_state=0, **limits).fit(X)
    return model.cluster_centers_, model.labels_


def without_limits(fc, X, start):
    our_lloyd(X, start)


test_size_limits = suite(
    [
        Case(
            "sizes within 10% of equal, heavy {n} x 2, k=50",
            table="new methods",
            data=heavy,
            ours=lambda X: ours(X, 50),
            peers=[Peer("k-means-constrained, one start", "k_means_constrained", constrained)],
            score=cost,
            agree="lower",
            rows=20_000,
            quick=4000,
            target=100,
        ),
        Case(
            "sizes within 10% of equal, {n} x 16, k=100",
            table="new methods",
            data=lambda n: with_start(mixture(n, 16), 100),
            ours=lambda X, start: ours(X, 100, init=start, max_iter=ITERATIONS, tol=0),
            peers=[Peer("our Lloyd without limits", "fastclust", without_limits)],
            score=lambda fit, *data: cost(fit, *data) if fit else 0,
            rows=1_000_000,
            quick=200_000,
            target=0.1,
        ),
    ]
)

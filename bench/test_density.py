"""HDBSCAN's labels and Genie, beside hdbscan-rs and genieclust."""

import numpy as np

import fastclust as fc

from .cases import Case, Peer, suite
from .data import mixture

MIN_SAMPLES, MIN_SIZE, CLUSTERS = 10, 100, 50


def heavy(n, d=2):
    """A mixture with Student-t noise."""
    rng = np.random.default_rng(0)
    return 10 * rng.standard_normal((CLUSTERS, d))[rng.integers(CLUSTERS, size=n)] + rng.standard_t(3, (n, d))


def clustered_rows(labels, X):
    """With one more, so that labels that are all noise can agree too."""
    return 1 + np.count_nonzero(np.asarray(labels) >= 0)


def hdbscan(name, approximate=False, **options):
    def theirs(module, X):
        return module.HDBSCAN(min_cluster_size=MIN_SIZE, min_samples=MIN_SAMPLES).fit_predict(X)

    return Case(
        f"HDBSCAN's labels, {name}",
        table="density",
        ours=lambda X: fc.agglomerate(X, min_samples=MIN_SAMPLES).stable_clusters(MIN_SIZE),
        peers=[Peer("hdbscan-rs", "hdbscan_rs", theirs, approximate=approximate)],
        score=clustered_rows,
        rtol=0.02,  # tied merges put some rows, and some clusters of just the least size, on either side
        **options,
    )


def cases():
    # At full size hdbscan-rs splits a cluster that is a sixth more stable than its parts. scikit-learn's
    # selection keeps it as we do, in a tree whose heights are also quitefastmst's.
    yield hdbscan("heavy {n} x 2", approximate=True, data=heavy, rows=1_000_000, quick=100_000, target=5)
    yield hdbscan("mixture {n} x 5", data=lambda n: mixture(n, 5), rows=300_000, quick=30_000, target=5)
    yield hdbscan(
        "20k sentences",
        data=lambda arrays: arrays["X"][:20_000].astype(np.float64),
        dataset="sentences",
        quick=0,
        target=50,
    )
    yield Case(
        "Genie, heavy {n} x 2",
        table="density",
        data=heavy,
        rows=1_000_000,
        quick=100_000,
        ours=lambda X: fc.agglomerate(X, "genie").cut(CLUSTERS),
        peers=[Peer("genieclust", "genieclust", lambda m, X: m.Genie(CLUSTERS).fit_predict(X))],
        score=lambda labels, X: np.sort(np.bincount(labels)),
        target=5,
    )


test_density = suite(cases())

import numpy as np
import pytest

from fastclust._core.threads import ThreadPool
from fastclust._kmeans.lloyd.data import open_local
from fastclust._kmeans.seeding import sampling

from .tables import table


def sample(X, weights=None, size=1000, seed=0, threads=1):
    with ThreadPool(threads) as pool:
        data = open_local(X, "sqeuclidean", weights, pool)
        points = sampling.sample_or_all(data, 5, size, np.random.default_rng(seed))
    return points.pick(None), points.weights


@pytest.mark.parametrize("weighted", [False, True])
def test_a_sample_stands_for_all_rows(weighted, monkeypatch):
    monkeypatch.setattr(sampling, "RANGE_ROWS", 7000)
    X = np.sort(table("blobs", 20_000, 2), axis=0)
    weights = np.arange(len(X)) % 3 * (1.0 + (X[:, 0] > 0)) if weighted else np.ones(len(X))
    samples = [sample(X, weights if weighted else None, seed=seed) for seed in range(30)]
    assert all(600 < len(rows) < 1400 and kept.min() > 0 for rows, kept in samples)
    assert np.mean([kept.sum() for _, kept in samples]) == pytest.approx(weights.sum(), rel=0.02)
    squares = np.mean([kept @ rows**2 for rows, kept in samples], axis=0)
    np.testing.assert_allclose(squares, weights @ X**2, rtol=0.03)


def test_a_few_heavy_rows_do_not_use_up_the_sample():
    X, weights = table("blobs", 20_000, 2), np.ones(20_000)
    weights[:40] = 10.0 ** np.linspace(3, 9, 40)
    rows, kept = sample(X, weights)
    assert len(rows) > 500
    np.testing.assert_array_equal(rows[:40], X[:40])
    np.testing.assert_array_equal(kept[:40], weights[:40])


def test_threads_do_not_change_a_sample():
    X = table("heavy", 300_000, 2)
    np.testing.assert_equal(sample(X, threads=1), sample(X, threads=3))

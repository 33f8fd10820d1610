import tracemalloc

import numpy as np
import pytest

import fastclust as fc
from fastclust._kmeans.lloyd import local
from fastclust._kmeans.problem import points

from ..naive import kmeans as naive
from .tables import table


def mapped(X, path):
    X.tofile(path)
    return np.memmap(path, X.dtype, "r", shape=X.shape)


@pytest.fixture
def as_if_huge(monkeypatch):
    monkeypatch.setattr(points, "MAPPED_BYTES", 0)
    monkeypatch.setattr(local, "memory_left", lambda: 0)


@pytest.mark.parametrize("metric", naive.METRICS)
@pytest.mark.parametrize(("dtype", "d"), [("f4", 2), (">f8", 12), ("u1", 40), ("f2", 130)])
def test_a_file_gives_the_bits_of_the_array(tmp_path, as_if_huge, metric, dtype, d):
    X = (np.abs(table("blobs", 4000, d)) * 10 + 1).astype(dtype)
    expected = fc.kmeans(X.astype(float), 6, metric=metric)
    fit = fc.kmeans(mapped(X, tmp_path / "rows"), 6, metric=metric)
    np.testing.assert_array_equal(fit.centers, expected.centers)
    np.testing.assert_array_equal(fit.labels, expected.labels)


@pytest.mark.parametrize(
    "call",
    [
        lambda X: fc.kmeans(X, 8, max_iter=3, threads=2),
        lambda X: fc.kmeans(X, 8, algorithm="lloyd", max_iter=3, threads=2),
        lambda X: fc.kmeans(X, 8, algorithm="minibatch", threads=2),
        lambda X: fc.assign(X, X[:8], threads=2),
        lambda X: fc.cost(X, X[:8], threads=2),
    ],
)
def test_a_file_costs_sixteen_bytes_a_row(tmp_path, as_if_huge, call):
    X = mapped(np.random.default_rng(0).integers(200, size=(1_500_000, 8), dtype=np.uint8), tmp_path / "rows")
    peaks = []
    for rows in (X[:500_000], X):
        tracemalloc.start()
        call(rows)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 16.5 * 1_000_000


@pytest.mark.parametrize(("n", "d", "k"), [(300_000, 2, 50), (100_000, 32, 50), (30_000, 128, 300)])
def test_an_array_costs_a_share_of_itself(n, d, k):
    X = table("blobs", n, d).astype(np.float32)
    tracemalloc.start()
    fc.kmeans(X, k, algorithm="lloyd", max_iter=8, threads=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.6 * X.nbytes + 64 * n + 6 * 8 * k * d

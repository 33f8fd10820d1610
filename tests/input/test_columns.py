"""The statistics of columns, and rows that are read in other units."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from fastclust._core.threads import SERIAL, ThreadPool
from fastclust._input.columns import ColumnStatistics, column_statistics, inverse
from fastclust._input.forms import as_rows


def table(n, d):
    rng = np.random.default_rng(0)
    X = rng.integers(-50, 99, (n, d)) * (rng.random((n, d)) < 0.6) + 0.0
    X[:, 0] = 0.1
    X[1:][rng.random((n - 1, d)) < 0.1] = np.nan
    return X, np.r_[1, rng.integers(4, size=n - 1) / 3]


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, sparse.csr_array])
@pytest.mark.parametrize("shape", [(1, 2), (30, 3), (9000, 11)])
def test_weighted_statistics_of_the_values_present(form, shape):
    X, weights = table(*shape)
    present = np.ma.masked_invalid(X)
    means, counts = np.ma.average(present, 0, weights, returned=True)
    deviations = np.sqrt(np.ma.average((present - means) ** 2, 0, weights))
    whole = column_statistics(as_rows(form(X)), SERIAL, weights)
    blocks = np.array_split(np.arange(len(X)), min(len(X), 20))
    merged = ColumnStatistics.merged(
        [column_statistics(as_rows(form(X[b])), SERIAL, weights[b]) for b in blocks]
    )
    for found in whole, merged:
        assert_allclose(found[:3], [counts, means, deviations], rtol=1e-12, atol=1e-13)
        assert inverse(found.deviations)[0] == 0


@pytest.mark.parametrize(("offset", "factor"), [(1e15, 1), (0, 1e305), (0, 1e-300)])
def test_offsets_and_sizes_cost_no_digits(offset, factor):
    X = np.random.default_rng(0).integers(-99, 99, (40_000, 9))
    rows = as_rows(X * factor + offset)
    found = column_statistics(rows, SERIAL)
    assert_allclose(found.deviations / factor, X.std(axis=0), rtol=1e-12)
    with ThreadPool(3) as pool:
        pool.expect(1e9)
        assert_array_equal(column_statistics(rows, pool), found)


@pytest.mark.parametrize("form", [np.asarray, np.float32, sparse.csr_array])
def test_rescaled_rows(form):
    X = table(30, 9)[0][:, 1:]
    origin, factors = np.arange(8.0), np.arange(8.0) / 7
    rows = as_rows(form(X))
    expected = (X - (0 if rows.sparse else origin)) * factors
    assert_array_equal(rows.rescaled(origin, factors).dense(), expected)
    assert rows.rescaled(origin, factors).check_values() == (np.nanmax(abs(expected)), True)
    assert_array_equal(rows.rescaled(origin, factors, fill_missing=True).dense(), np.nan_to_num(expected))


@pytest.mark.parametrize("dtype", ["<f2", ">f2"])
def test_every_float16_is_read_exactly(dtype):
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16).astype(dtype).reshape(-1, 64)
    assert_array_equal(as_rows(halves).dense(), halves.astype(float))

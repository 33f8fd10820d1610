import threading
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial import distance
from sklearn.datasets import load_iris
from sklearn.metrics.pairwise import cosine_similarity

import fastclust as fc
from fastclust._kernels.distances.source import PrecomputedSource
from fastclust._kernels.distances.sparse_source import SparseSource
from fastclust._metrics import as_space
from fastclust._metrics.catalog import ALIASES, TAKE_MISSING

from ..naive import distances as naive

DEGREES = {"euclidean": 1, "cityblock": 1, "chebyshev": 1, "cosine": 0, "correlation": 0, "canberra": 0}
DEGREES |= {
    "braycurtis": 0,
    "seuclidean": 0,
    "mahalanobis": 0,
    "jensenshannon": 0,
    "spearman": 0,
    "hamming": 0,
}


def assert_close(found, expected):
    assert_allclose(found, expected, rtol=1e-11, atol=1e-14)


def assert_symmetric(space):
    items, shuffled = np.arange(space.n), np.random.default_rng(0).permutation(space.n)
    square = space.block(items, items)
    assert_array_equal(square, square.T)
    assert not square.diagonal().any()
    assert_array_equal(space.block(shuffled[:7], shuffled), square[shuffled[:7]][:, shuffled])


def with_gaps(n, d):
    X = naive.rows_for("euclidean", n, d)
    X[np.random.default_rng(1).random(X.shape) < 0.2] = np.nan
    return X


@pytest.mark.parametrize("metric", naive.METRICS)
@pytest.mark.parametrize(("n", "d"), [(7, 3), (193, 9), (401, 100)])
def test_equals_scipy(metric, n, d):
    X = naive.rows_for(metric, n, d)
    X.flags.writeable = False
    found = fc.pdist(X, metric, threads=1)
    assert_close(found, naive.pdist(X, metric))
    assert_array_equal(fc.pdist(X, metric, threads=3), found)


@pytest.mark.parametrize("metric", naive.WEIGHTED)
def test_column_weights_equal_scipy(metric):
    X, w = naive.rows_for(metric, 40, 30), np.random.default_rng(1).random(30)
    w[3] = 0
    assert_close(fc.pdist(X, metric, w=w), naive.pdist(X, metric, w=w))
    assert_symmetric(as_space(X, metric, {"w": w}))


@pytest.mark.parametrize(
    ("metric", "params"),
    [
        *[
            ("minkowski", {"p": p, "w": w})
            for p in (0.5, 1, 2, 2.5, 3, 40, np.inf)
            for w in (None, [2, 0, 0.3])
        ],
        ("seuclidean", {"V": [1, 4, 0.01]}),
        ("mahalanobis", {"VI": [[2, 1, 0], [0.5, 3, 0], [0, 0, 0]]}),
        ("mahalanobis", {"VI": np.diag([1e-12, 1, 1e12])}),
    ],
)
def test_parameters_equal_scipy(metric, params):
    X = naive.rows_for(metric, 30, 3)
    assert_close(fc.pdist(X, metric, **params), naive.pdist(X, metric, **params))
    assert_symmetric(as_space(X, metric, params))


@pytest.mark.parametrize("alias", sorted(ALIASES))
def test_aliases(alias):
    X = naive.rows_for(ALIASES[alias], 12, 5)
    in_scipy = alias not in ("l1", "l2", "manhattan", "sokalmichener")
    assert_close(fc.pdist(X, alias.upper()), naive.pdist(X, alias if in_scipy else ALIASES[alias]))


@pytest.mark.parametrize("metric", naive.METRICS)
def test_a_pair_has_the_same_bits_in_any_block(metric):
    assert_symmetric(as_space(naive.rows_for(metric, 53, 11), metric, {}))


@given(
    arrays(float, st.tuples(st.integers(1, 35), st.integers(1, 19)), elements=st.integers(0, 3)),
    st.sampled_from(["euclidean", "sqeuclidean", "cityblock", "chebyshev", "hamming", "canberra", "jaccard"]),
)
def test_odd_sizes_and_ties(X, metric):
    found, expected = fc.pdist(X, metric), naive.pdist(X != 0 if metric == "jaccard" else X, metric)
    assert_allclose(found, expected, rtol=1e-15 if metric == "canberra" else 0)


def test_spearman_gives_ties_their_mean_rank():
    X = np.random.default_rng(0).integers(4, size=(30, 15))
    assert_close(fc.pdist(X, "spearman"), naive.pdist(X, "spearman"))


@pytest.mark.parametrize("metric", ["braycurtis", "canberra", "dice", "jaccard", "sokalsneath", "yule"])
def test_two_empty_rows_coincide(metric):
    assert fc.pdist(np.zeros((2, 3)), metric) == [0]


@pytest.mark.parametrize("metric", sorted(DEGREES))
@pytest.mark.parametrize("factor", [1e200, 1e-165, 1e307, 1e-300])
def test_extreme_scales(metric, factor):
    X = np.random.default_rng(0).random((20, 4))
    assert_close(fc.pdist(X * factor, metric) / factor ** DEGREES[metric], naive.pdist(X, metric))


@pytest.mark.parametrize(("metric", "expected"), [("hamming", 1 / 2), ("canberra", 1 / 3)])
def test_each_column_may_have_its_own_scale(metric, expected):
    assert_close(fc.pdist([[1e308, 1e-250], [1e308, 2e-250]], metric), [expected])


def test_high_powers_do_not_overflow():
    assert_close(fc.pdist([[0, 0], [1e20, 1e20]], "minkowski", p=50), [1e20 * 2 ** (1 / 50)])


@pytest.mark.parametrize("metric", ["cosine", "correlation", "jensenshannon"])
def test_each_row_may_have_its_own_scale(metric):
    X = np.random.default_rng(0).random((3, 6))
    assert_close(fc.pdist(X * [[1e300], [1], [1e-300]], metric), naive.pdist(X, metric))


@pytest.mark.parametrize("metric", ["euclidean", "correlation", "seuclidean", "mahalanobis", "minkowski"])
def test_an_offset_costs_no_digits(metric):
    X = np.random.default_rng(0).integers(1000, size=(30, 4))
    params = {"w": [0.1, 0.7, 0.3, 1]} if metric == "minkowski" else {}
    assert_close(fc.pdist(X + 1.7e12, metric, **params), naive.pdist(X, metric, **params))


@pytest.mark.parametrize(("metric", "d"), [("seuclidean", 3), ("seuclidean", 1), ("mahalanobis", 1)])
@pytest.mark.parametrize("n", [20, 400])
def test_a_no_data_row_leaves_the_others_apart(metric, n, d):
    X = np.random.default_rng(0).integers(10**6, size=(n, d)).astype(float)
    X[0] = -3.4e38
    assert_allclose(fc.pdist(X, metric), naive.pdist(X, metric), rtol=1e-9)


@pytest.mark.parametrize("options", [{"metric": "seuclidean"}, {"w": np.arange(1, 12)}])
@pytest.mark.parametrize("n", [12, 64, 252, 1000])
@pytest.mark.parametrize("pattern", [[1, 0, 0, 0], [1, 1, 0], [1] * 9 + [0] * 2])
@pytest.mark.parametrize(("offset", "no_data"), [(0, -3.4e38), (0, 1e20), (1e15, 0)])
def test_many_no_data_rows_leave_the_others_apart(offset, no_data, pattern, n, options):
    X = offset + np.random.default_rng(0).integers(10**6, size=(n, 11)).astype(float)
    X[np.resize(pattern, n) == 1] = no_data
    assert_allclose(fc.pdist(X, **options), distance.pdist(X, **options), rtol=1e-9)


@pytest.mark.parametrize("options", [{"metric": "seuclidean"}, {"w": [1, 2, 3]}])
def test_a_few_small_rows_stay_apart_among_many_huge_ones(options):
    X = np.random.default_rng(0).normal(size=(100, 3))
    X[10:] *= 1e30
    assert_allclose(fc.pdist(X, **options), distance.pdist(X, **options), rtol=1e-12)


@pytest.mark.parametrize("strays", [1, 60])
@pytest.mark.parametrize("no_data", [-1, 0.001, 1e20])
def test_no_data_rows_cost_an_offset_no_digits(no_data, strays):
    X = 1.7e12 + np.random.default_rng(0).integers(20, size=(200, 3))
    X[:strays] = no_data
    assert_allclose(fc.pdist(X, "seuclidean"), distance.pdist(X, "seuclidean"), rtol=1e-12)


@pytest.mark.parametrize("p", [0.01, 0.5, 2.5, 17, 1000.5])
def test_powers_keep_their_digits_over_the_range_of_floats(p):
    gaps = 10 ** np.append(np.linspace(-320, 0, 81), np.linspace(-1, 0, 60))
    found = fc.pdist([[0, 0], *([1, gap] for gap in gaps)], "minkowski", p=p)[: len(gaps)]
    expected = [float((1 + Decimal(gap) ** Decimal(p)) ** (1 / Decimal(p))) for gap in gaps]
    assert_allclose(found, expected, rtol=2e-15 * max(1, 1 / p))


def test_jensenshannon_keeps_its_digits_at_any_ratio():
    def exact(x):
        pairs = (x, Decimal("0.5")), (1 - x, Decimal("0.5"))
        return (sum(a * (2 * a / (p + q)).ln() for p, q in pairs for a in (p, q)) / 2).sqrt()

    shares = [*np.arange(1, 128) / 256, *2.0 ** -np.arange(9, 1074, 50), *0.5 - 2.0 ** -np.arange(9, 20)]
    found = fc.pdist([[1, 1], *([x, 1 - x] for x in shares)], "jensenshannon")[: len(shares)]
    assert_allclose(found, [float(exact(Decimal(x))) for x in shares], rtol=1e-13)


def test_nearly_equal_rows_keep_their_digits():
    assert 0 <= fc.pdist(np.outer(np.arange(1, 30), [0.1, 0.7, 0.3]), "cosine").max() < 1e-30
    assert_allclose(fc.pdist([[1, 0], [1, 1e-10]], "cosine"), 5e-21)
    assert_allclose(fc.pdist([[1, 1], [1 + 2**-30, 1 - 2**-30]], "jensenshannon"), 2**-31.5)


@pytest.mark.parametrize("metric", ["euclidean", "sqeuclidean", "cityblock", "cosine"])
def test_sparse_rows_stay_sparse(metric):
    X = sparse.random(250, 3000, 0.01, random_state=0).toarray() * np.resize([1, -1], 3000)
    X[1], X[3], X[4] = X[0], X[2] * (1 + 1e-9), X[4] * (metric == "cosine")
    space = as_space(sparse.coo_array(X), metric, {})
    assert isinstance(space.source, SparseSource)
    assert_symmetric(space)
    assert_allclose(fc.pdist(sparse.csc_array(X), metric), fc.pdist(X, metric), rtol=1e-11, atol=1e-28)


def test_sparse_rows_that_overfill_one_index():
    X = sparse.random(30, 300_000, 0.01, random_state=0).toarray()
    X[7, :40_000] = 1
    assert isinstance(as_space(sparse.csr_array(X), None, {}).source, SparseSource)
    assert_close(fc.pdist(sparse.csr_array(X)), fc.pdist(X))


def test_sparse_rows_of_a_billion_columns():
    X = sparse.csr_array(([3, 4], [0, 10**9 - 1], [0, 1, 2, 2]), shape=(3, 10**9))
    assert_array_equal(fc.pdist(X), [5, 3, 4])


@pytest.mark.parametrize("metric", naive.METRICS)
def test_forms_give_the_result_of_the_clean_array(metric):
    X = naive.rows_for(metric, 20, 6).astype(np.float32).astype(float)
    forms = [X.astype(">f4"), np.asfortranarray(X), X.tolist(), pd.DataFrame(X), sparse.csr_array(X)]
    for form in forms:
        assert_array_equal(fc.pdist(form, metric), fc.pdist(X, metric))


@pytest.mark.parametrize("metric", TAKE_MISSING)
def test_missing_values_pair_by_pair(metric):
    X = with_gaps(30, 17)
    found = fc.pdist(X, metric, missing="pairwise")
    assert_close(found, naive.pairwise_pdist(X, metric))
    assert_symmetric(as_space(X, metric, {}, missing="pairwise"))
    masked = np.ma.array(np.nan_to_num(X, nan=7), mask=np.isnan(X))
    assert_array_equal(fc.pdist(masked, metric, missing="pairwise"), found)
    if metric != "sqeuclidean":
        assert_close(fc.pdist(X * 1e200, metric, missing="pairwise"), found * 1e200 ** DEGREES[metric])


def test_missing_values_under_correlation():
    X = np.array([[1, 2, 3, np.nan], [2, 4, 6, 8], [4, 3, 2, 1]])
    assert_close(fc.pdist(X + 1e12, "correlation", missing="pairwise"), [0, 2, 2])


def test_a_callable_sees_each_pair_once_on_the_calling_thread():
    calls = []

    def gap(x, y, power):
        calls.append((x[0], y[0], threading.get_ident()))
        return (y[0] - x[0]) ** power

    X = np.arange(100)[:, None]
    assert_array_equal(fc.pdist(X, gap, power=2, threads=4), distance.pdist(X, "sqeuclidean"))
    assert sorted(calls) == [(i, j, threading.get_ident()) for i in range(100) for j in range(i + 1, 100)]


@pytest.mark.parametrize("dtype", [np.float64, np.float32, ">f8", np.int16, np.int64, np.float16])
def test_precomputed_distances(dtype):
    y = np.random.default_rng(0).integers(1000, size=300 * 299 // 2)
    for form in (y, distance.squareform(y), distance.squareform(y).T):
        assert_array_equal(fc.pdist(form.astype(dtype), "precomputed"), y)
    assert_symmetric(as_space(y.astype(dtype), "precomputed", {}))


def test_precomputed_distances_may_have_rounding_errors():
    square = [[1e-16, -1e-16, 1], [0, 0, 2], [1 + 1e-15, 2, -1e-16]]
    assert_array_equal(fc.pdist(square, "precomputed"), [0, 1, 2])


@pytest.mark.parametrize("form", [np.asarray, np.float64, pd.DataFrame])
def test_distances_from_float32_products(form):
    iris = load_iris().data.astype(np.float32)
    lengths = (iris**2).sum(axis=1)
    roots = np.sqrt(abs(lengths[:, None] + lengths - 2 * iris @ iris.T) + np.eye(150, dtype="f4") / 1e5)
    cosines = 1 - cosine_similarity(iris)
    assert round(fc.agglomerate(form(cosines), "average", "precomputed").heights[-1], 5) == 0.09513
    for square in cosines, cosines[:50, :50], roots:
        assert fc.pdist(form(square), "precomputed").min() >= 0
        with pytest.raises(ValueError, match="looks like a distance matrix"):
            fc.agglomerate(form(square))


@pytest.mark.parametrize("dtype", [np.uint8, np.float16, np.int64])
def test_a_callable_gets_float64_rows(dtype):
    X = np.array([[0], [1], [200]], dtype)
    assert fc.linkage(X, "single", distance.euclidean).tolist() == [[0, 1, 1, 2], [2, 3, 199, 3]]
    assert fc.pdist(X, lambda x, y: x.dtype == y.dtype == np.float64).all()


def test_condensed_offsets_pass_32_bits(tmp_path):
    n = 100_000
    y = np.memmap(tmp_path / "holes", np.float32, "w+", shape=n * (n - 1) // 2)
    y[-3:] = 1, 2, 3

    last = np.arange(n - 3, n)
    assert_array_equal(PrecomputedSource(y, n, 1.0).block(last, last), distance.squareform([1, 2, 3]))


def test_one_row_has_no_pairs():
    assert fc.pdist([[1, 2]]).shape == fc.pdist([], "precomputed").shape == (0,)
    assert fc.pdist([[0]], "precomputed").shape == (0,)


def test_progress_ends_at_its_total():
    seen = []
    fc.pdist(np.eye(500), progress=lambda done, total: seen.append(done / total))
    assert seen[-1] == 1


def test_correlation_takes_weights_of_any_size():
    X = np.random.default_rng(0).random((5, 6))
    np.testing.assert_allclose(fc.pdist(X, "correlation", w=[1e308] * 6), fc.pdist(X, "correlation"))

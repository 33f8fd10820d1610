import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import fastclust as fc

nan, inf = np.nan, np.inf
X = np.random.default_rng(0).random((6, 3))
SQUARE = np.array([[0, 1, 5], [1, 0, 4], [5, 4, 0.0]])
PAIRWISE = {"missing": "pairwise"}


@pytest.mark.parametrize(
    ("rows", "metric", "arguments", "message"),
    [
        ([[1, 2], [3, nan]], "euclidean", {}, "NaN.*row 1, column 1"),
        ([[1, nan], [inf, 2]], "euclidean", PAIRWISE, "infinite.*row 1, column 0"),
        (np.ma.masked_equal([[1, 2], [3, 4]], 3), "jaccard", {}, "missing.*row 1, column 0"),
        ([[1, 2], [0, 0]], "cosine", {}, "row 1 of X is all zeros"),
        ([[1, 2], [0, 5]], "cosine", {"w": [1, 0]}, "row 1 of X is all zeros"),
        (sparse.csr_array([[1, 2], [0, 0]]), "cosine", {}, "row 1 of X is all zeros"),
        ([[1, 2, 3], [0.1, 0.1, 0.1]], "correlation", {}, "row 1 of X is constant"),
        ([[1, 2, 3], [7, 0.1, 0.1]], "correlation", {"w": [0, 1, 2]}, "row 1 of X is constant"),
        ([[1, 2, 3], [0.1, 0.1, 0.1]], "spearman", {}, "row 1 of X is constant"),
        ([[1, 2], [1, nan], [nan, 1]], "euclidean", PAIRWISE, "rows 1 and 2 .* share no column"),
        ([[1, nan], [0, 1]], "cosine", PAIRWISE, "rows 0 and 1 .* zero"),
        ([[1, 2, nan], [nan, 1, 2]], "correlation", PAIRWISE, "rows 0 and 1 .* fewer than two"),
        ([[1, 2, 3, nan], [0.1, 0.1, 0.1, 5]], "correlation", PAIRWISE, "rows 0 and 1 .* constant"),
        ([[1, 2], [1, nan]], "euclidean", {**PAIRWISE, "w": [1, 1]}, "w cannot be combined"),
        (X, "chebyshev", PAIRWISE, "missing='pairwise' needs"),
        (X, "euclidean", {"missing": "drop"}, "missing must be one of"),
        (X, "taxi", {}, "metric must be .*cityblock.*'taxi'"),
        (X, "euclidean", {"w": [1, 2]}, r"w must have shape \(3,\)"),
        (X, "hamming", {"w": [1, -2, 1]}, "w must not be negative"),
        (X, "cosine", {"w": [1, nan, 1]}, "w must be finite"),
        (X, "minkowski", {"p": 0}, "p must be above 0"),
        (X, "minkowski", {"p": nan}, "p must be"),
        (X, "seuclidean", {"V": [1, 0, 1]}, "V must be above 0.*column 1"),
        (pd.DataFrame({"a": [1, 2, 3], "b": [0.1] * 3}), "seuclidean", {}, "column 'b' of X is constant"),
        (X[:3], "mahalanobis", {}, "singular"),
        (np.c_[X, X.sum(axis=1)], "mahalanobis", {}, "singular"),
        (X, "mahalanobis", {"VI": np.diag([1, -1, 1])}, "positive semidefinite"),
        (X, "haversine", {}, "two columns"),
        ([[0, 0], [48.8, 2.3]], "haversine", {}, "row 1.*radians"),
        ([[1, 2], [1, -1]], "jensenshannon", {}, "row 1 of X has a negative value"),
        ([[1, 2], [0, 0]], "jensenshannon", {}, "row 1 of X is all zeros"),
        ([[1, 2], [-1, -2]], "braycurtis", {}, "rows 0 and 1 .* negative of the other"),
        ([0, 1e200], "sqeuclidean", {}, "range of float64"),
        ([-1e308, 1e308], "euclidean", {}, "range of float64"),
        (X, lambda x, y: nan, {}, "gave nan for rows 0 and 1"),
        (X, lambda x, y: -1, {}, "from 0 to"),
        (X, lambda x, y: 1e308, {}, "from 0 to"),
        (X, lambda x, y: x.fill(0), {}, "read-only"),
        (SQUARE, None, {}, "metric='precomputed'"),
        (SQUARE.astype(np.uint8), None, {}, "metric='precomputed'"),
        (X, "precomputed", {}, "square or condensed"),
        ([1, 2], "precomputed", {}, r"n\(n-1\)/2"),
        ([1, 2, 3, 4, nan, 6], "precomputed", {}, "row 1, column 3 is missing"),
        (np.ma.masked_equal([1, 2, 3], 3), "precomputed", {}, "row 1, column 2 is missing"),
        (np.r_[np.ones(40), inf, np.ones(4)], "precomputed", {}, "row 6, column 8 is inf"),
        (-SQUARE, "precomputed", {}, "at least 0.*row 0, column 1"),
        (SQUARE + np.eye(3), "precomputed", {}, "zero diagonal"),
        (np.triu(SQUARE), "precomputed", {}, r"symmetric, but \[0, 1\]"),
    ],
)
def test_bad_values(rows, metric, arguments, message):
    with pytest.raises(ValueError, match=message):
        fc.pdist(rows, metric, **arguments)


@pytest.mark.parametrize(
    ("rows", "metric", "arguments", "message"),
    [
        (X, 2, {}, "metric must be a name or a callable"),
        (X, "euclidean", {"p": 3}, "'p': the euclidean metric takes w"),
        (X, "euclidean", {"w": "abc"}, "w must hold real numbers"),
        (X, lambda x, y: None, {}, "must return a number"),
        (SQUARE, "precomputed", {"p": 3}, "'p': .* no parameter"),
        (sparse.csr_array(SQUARE), "precomputed", {}, "must be dense"),
    ],
)
def test_bad_types(rows, metric, arguments, message):
    with pytest.raises(TypeError, match=message):
        fc.pdist(rows, metric, **arguments)


@pytest.mark.parametrize("metric", [None, "cosine", "precomputed"])
@pytest.mark.parametrize(
    ("foreign", "ours"),
    [("linkage", "method="), ("n_clusters", r"cut\(k\)"), ("affinity", "metric="), ("n_jobs", "threads=")],
)
def test_the_names_of_other_libraries_lead_to_ours(foreign, ours, metric):
    with pytest.raises(TypeError, match=f"'{foreign}'.*{ours}"):
        fc.agglomerate(SQUARE if metric == "precomputed" else X, metric=metric, **{foreign: 1})


@pytest.mark.parametrize(
    ("rows", "metric", "arguments", "message"),
    [
        ([[1, 2], [3, nan]], "euclidean", {}, "row 'bob', column 'y'; drop or fill.*missing='pairwise'"),
        ([[1, 2], [0, 0]], "cosine", {}, "row 'bob' of X is all zeros"),
        ([[1, 2], [3, 3]], "correlation", {}, "row 'bob' of X is constant"),
        ([[1, nan], [nan, 1]], "euclidean", PAIRWISE, "rows 'ann' and 'bob' of X"),
        ([[1, 2], [3, 4]], lambda x, y: -1, {}, "rows 'ann' and 'bob'"),
        ([[0, 2], [nan, 0]], "precomputed", {}, "row 'bob'"),
        ([[1, 2], [3, 4]], "euclidean", {"w": pd.Series([1, 2], ["y", "x"])}, r"w.loc\[X.columns\]"),
        ([[1, 2], [3, 4]], "seuclidean", {"V": pd.Series([1, 2], ["y", "x"])}, "V has .* another order"),
        (np.eye(2), "mahalanobis", {"VI": pd.DataFrame(np.eye(2), ["x", "y"], ["y", "x"])}, "another order"),
    ],
)
def test_a_frame_is_refused_by_its_labels(rows, metric, arguments, message):
    for call in fc.pdist, fc.mst, lambda X, **options: fc.silhouette(X, [0, 1], **options):
        with pytest.raises(ValueError, match=message):
            call(pd.DataFrame(rows, ["ann", "bob"], ["x", "y"]), metric=metric, **arguments)


def test_square_rows_that_are_no_distances_pass():
    for rows in (SQUARE + np.eye(3), np.triu(SQUARE), -SQUARE, np.zeros((3, 3))):
        assert np.array_equal(fc.pdist(rows, None), fc.pdist(rows, "euclidean"))


def test_what_cannot_fit_is_refused():
    with pytest.raises(MemoryError, match="pdist of 5000000 rows needs"):
        fc.pdist(np.zeros(5_000_000))
    with pytest.raises(MemoryError, match="dense copy"):
        fc.pdist(sparse.csr_array((10_000, 2**30)), "canberra")


@pytest.mark.parametrize(
    ("metric", "arguments"), [("cityblock", {}), ("chebyshev", {}), ("minkowski", {"p": 3}), ("l1", PAIRWISE)]
)
def test_values_that_a_huge_one_would_erase(metric, arguments):
    def rows(small):
        return [[0, 0], [small, 0], [1e300, nan if arguments is PAIRWISE else 0]]

    assert fc.pdist(rows(1e-100), metric, **arguments)[0] == 1e-100
    with pytest.raises(ValueError, match=r"1e-200 in row 1, column 0.*as large as 1e\+300"):
        fc.pdist(rows(1e-200), metric, **arguments)


def test_squares_that_a_huge_value_would_erase_beside_missing_ones():
    with pytest.raises(ValueError, match="cannot square that"):
        fc.pdist([[0, 0], [1, 0], [1e300, nan]], **PAIRWISE)


@pytest.mark.parametrize("seed", range(20))
def test_a_column_that_others_determine_in_periodic_rows(seed):
    parts = np.random.default_rng(seed).integers(100, size=(1000, 2))
    parts[::4] += 1000
    with pytest.raises(ValueError, match="singular"):
        fc.pdist(np.column_stack([parts, parts.sum(axis=1)]), "mahalanobis")


@pytest.mark.parametrize("arguments", [{"metric": "cityblock"}, {}, {"metric": "minkowski", "p": 3}])
def test_a_column_that_weighs_nothing_erases_nothing(arguments):
    found = fc.pdist([[1e300, 0], [1, 1e-100], [2, 5]], w=[0, 1], **arguments)
    np.testing.assert_allclose(found, [1e-100, 5, 5])


def test_erased_values_are_sought_among_the_stored_ones():
    rows = sparse.csr_array(
        ([1e300, 1, 1e-200], [0, 5, 10**9 - 1], [0, 1, 1, 3, *[3] * 9997]), (10_000, 10**9)
    )
    with pytest.raises(ValueError, match="1e-200 in row 2, column 999999999"):
        fc.mst(rows, "cityblock")

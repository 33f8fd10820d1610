"""Every form of input gives the clean array's result, and every fault is named, in every public call."""

import decimal
import functools

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import sparse

import fastclust as fc

from ..calls import CALLS, bits

NAMES = list("abcde")


def whole_numbers(n=60, d=5):
    """Values that every dtype but bool holds exactly. A third are zero, but no whole row is."""
    rng = np.random.default_rng(1)
    X = rng.integers(1, 120, (n, d)) * (rng.random((n, d)) < 0.7)
    X[:, 0] = rng.integers(1, 120, n)
    return X.astype(float)


def unaligned(X):
    return np.frombuffer(b"\0" + X.tobytes(), X.dtype, offset=1).reshape(X.shape)


def read_only(X):
    return np.frombuffer(X.tobytes(), X.dtype).reshape(X.shape)


def in_records(X):
    records = np.zeros(len(X), [("flag", "i1"), ("values", "f8", X.shape[1:])])
    records["values"] = X
    return records["values"]


def untidy(X):
    """CSR with each value in two halves, and the indices of each row out of order."""
    tidy = sparse.csr_array(X)
    rows = np.tile(np.repeat(np.arange(len(X)), np.diff(tidy.indptr)), 2)
    order = np.lexsort((np.random.default_rng(0).random(len(rows)), rows))
    parts = np.tile(tidy.data / 2, 2)[order], np.tile(tidy.indices, 2)[order], 2 * tidy.indptr
    return sparse.csr_array(parts, X.shape)


def wide_indices(X):
    S = sparse.csr_array(X)
    S.indices, S.indptr = S.indices.astype(np.int64), S.indptr.astype(np.int64)
    return S


def unaligned_parts(X):
    S = wide_indices(X)
    S.data, S.indices, S.indptr = map(unaligned, (S.data, S.indices.astype(np.int32), S.indptr))
    return S


def arrow_table(X):
    return pa.table(dict(zip(NAMES, X.T, strict=True)))


def arrow_vectors(X):
    return pa.FixedSizeListArray.from_arrays(X.astype(np.float32).ravel(), X.shape[1])


DTYPES = ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "g", ">f2", ">f4", ">f8", ">i4", "O"]
DENSE_FORMS = {
    **{f"dtype {dtype}": lambda X, dtype=dtype: X.astype(dtype) for dtype in DTYPES},
    "Fortran": np.asfortranarray,
    "Fortran float32": lambda X: np.asfortranarray(X, np.float32),
    "strided": lambda X: np.repeat(np.repeat(X, 2, 0), 3, 1)[::2, ::3],
    "some columns": lambda X: np.hstack([X, X])[:, : X.shape[1]],
    "reversed rows": lambda X: X[::-1].copy()[::-1],
    "reversed": lambda X: X[::-1, ::-1].copy()[::-1, ::-1],
    "unaligned": unaligned,
    "read-only": read_only,
    "in records": in_records,
    "masked nowhere": lambda X: np.ma.array(X, mask=False),
    "matrix": lambda X: X.view(np.matrix),
    "lists": lambda X: X.tolist(),
    "tuple of rows": tuple,
    "list of series": lambda X: [pd.Series(row) for row in X],
    "pandas": pd.DataFrame,
    "pandas mixed": lambda X: pd.DataFrame(X).astype({0: "i1", 1: "f4"}),
    "pandas nullable": lambda X: pd.DataFrame(X).astype("Float64").astype({0: "Int32"}),
    "pandas Arrow": lambda X: pd.DataFrame(X).astype("float64[pyarrow]").astype({0: "int32[pyarrow]"}),
    "pandas sparse": lambda X: pd.DataFrame(X).astype(pd.SparseDtype(float, 0)),
    "pandas decimal": lambda X: pd.DataFrame(X).map(decimal.Decimal),
    "Polars": lambda X: pl.DataFrame(X, orient="row"),
    "Polars Int128": lambda X: pl.DataFrame(X, orient="row").cast(pl.Int128),
    "Polars mixed": lambda X: pl.DataFrame(X, orient="row").cast(
        {"column_0": pl.Int8, "column_1": pl.Decimal(9, 2)}
    ),
    "Arrow table": arrow_table,
    "Arrow batch": lambda X: arrow_table(X).to_batches()[0],
    "Arrow chunks": lambda X: pa.concat_tables([arrow_table(X[:7]), arrow_table(X[7:])]),
    "Arrow vectors": arrow_vectors,
    "Arrow sliced lists": lambda X: pa.chunked_array([pa.array([[0.0], *X.tolist()])[1:]]),
    "Arrow table of vectors": lambda X: pa.table({"vector": arrow_vectors(X)}),
    "Arrow tensors": lambda X: pa.FixedShapeTensorArray.from_numpy_ndarray(X),
    "Arrow with an index": lambda X: pa.Table.from_pandas(pd.DataFrame(X, np.arange(len(X)) ** 2, NAMES)),
    "array of vectors": lambda X: pd.Series(list(X)).to_numpy(),
    "pandas vectors": lambda X: pd.Series(list(X)),
    "pandas Arrow vectors": lambda X: pd.Series(pd.arrays.ArrowExtensionArray(arrow_vectors(X))),
    "pandas lists and a number": lambda X: pd.DataFrame({"a": X[:, 0], "rest": X[:, 1:].tolist()}),
    "Polars arrays": lambda X: pl.Series(X),
    "Polars lists": lambda X: pl.DataFrame({"vector": X.tolist()}),
}
SPARSE_FORMS = {
    **{name: getattr(sparse, f"{name}_array") for name in ("csc", "coo", "bsr", "dia", "dok", "lil")},
    "csr_matrix": sparse.csr_matrix,
    "int8": lambda X: sparse.csr_array(X.astype(np.int8)),
    "float32": lambda X: sparse.csr_array(X.astype(np.float32)),
    "int64 indices": wide_indices,
    "unaligned parts": unaligned_parts,
    "untidy": untidy,
    "untidy coo": lambda X: untidy(X).tocoo(),
}


@functools.cache
def formed(form, shape=(60, 5)):
    return (DENSE_FORMS | SPARSE_FORMS)[form](whole_numbers(*shape))


def assert_same(found, expected, message="", rtol=1e-9):
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, rtol=rtol, atol=1e-12, err_msg=message)


@pytest.mark.parametrize("name", CALLS)
def test_dense_forms(name):
    X, call = whole_numbers(), CALLS[name]
    expected = call(X, X)
    for form in DENSE_FORMS:
        assert_same(call(formed(form), X), expected, form)


@pytest.mark.parametrize("form", [form for form in DENSE_FORMS if form.startswith(("pandas", "Polars"))])
def test_frames_of_distances(form):
    square = abs(np.subtract.outer(*[np.array([0.0, 1, 3, 7, 12])] * 2))
    tree = fc.agglomerate(DENSE_FORMS[form](square), metric="precomputed")
    assert tree.heights.tolist() == [1, 2, 4, 5]


@pytest.mark.parametrize("shape", [(20_000, 2), (20_000, 16), (20_000, 200)])
@pytest.mark.parametrize("name", ["kmeans lloyd", "assign", "update_centers"])
def test_dense_forms_on_the_fast_paths(name, shape):
    X, call = (
        whole_numbers(*shape),
        functools.partial(CALLS[name], **({"max_iter": 3} if "kmeans" in name else {})),
    )
    expected = call(X, X)
    for form in "dtype u1", "dtype f2", "dtype >f4", "Fortran", "reversed", "unaligned", "some columns":
        assert_same(call(DENSE_FORMS[form](X), X), expected, form)


@pytest.mark.parametrize("name", CALLS)
def test_sparse_forms(name):
    X, call = whole_numbers(), CALLS[name]
    expected = call(sparse.csr_array(X), X)
    # A geometric median is found by iteration, and so only to its stopping error.
    assert_same(expected, call(X, X), rtol=1e-6 if name == "kmeans euclidean" else 1e-9)
    for form in SPARSE_FORMS:
        assert_same(call(formed(form), X), expected, form)


@pytest.mark.parametrize("name", CALLS)
def test_bools_and_mapped_files(name, tmp_path):
    X, call = (whole_numbers(60, 9) > 0).astype(float), CALLS[name]
    np.save(tmp_path / "X.npy", X.astype(np.float32))
    expected = call(X, X)
    flags = X.astype(bool)
    as_from_images = (flags * np.uint8(255)).view(bool)
    for form in (
        flags,
        as_from_images,
        pd.DataFrame(flags, dtype="boolean"),
        pl.DataFrame(flags, orient="row"),
    ):
        assert_same(call(form, X), expected, type(form).__name__)
    assert_same(call(np.load(tmp_path / "X.npy", mmap_mode="r"), X), expected, "mapped")


@pytest.mark.parametrize("name", [name for name in CALLS if name not in ("linkage", "kmeans cosine")])
def test_one_dimension_is_one_column(name):
    X, call = whole_numbers()[:, :1].copy(), CALLS[name]
    X[::2] *= -1
    X[:3, 0] = 5, -7, 90
    expected = bits(call(X, X))
    for form in X[:, 0], X[:, 0].tolist(), pd.Series(X[:, 0]), pd.array(X[:, 0]), pl.Series(X[:, 0]):
        assert bits(call(form, X)) == expected


def spoilt(value, X=None):
    X = whole_numbers() if X is None else X
    X[41, 3] = value
    return X


def with_column(frame, values):
    frame = frame(whole_numbers().tolist())
    return (
        frame.assign(town=values)
        if isinstance(frame, pd.DataFrame)
        else frame.with_columns(town=pl.Series(values))
    )


def malformed(part, place, value, form=sparse.csr_array):
    S = form(whole_numbers())
    getattr(S, part)[place] = value
    return S


def full_lil(X):
    return sparse.lil_array(X + 1)


def polars_rows(rows):
    return pl.DataFrame(rows, NAMES, orient="row")


AT_THE_PLACE = "row 41, column 3"
REFUSALS = {
    "NaN": (spoilt(np.nan), ValueError, f"NaN.*{AT_THE_PLACE}"),
    "inf": (spoilt(np.inf), ValueError, f"inf.*{AT_THE_PLACE}"),
    "-inf in float16": (spoilt(-np.inf).astype(np.float16), ValueError, f"-inf.*{AT_THE_PLACE}"),
    "NaN in Fortran order": (np.asfortranarray(spoilt(np.nan)), ValueError, AT_THE_PLACE),
    "sparse NaN": (sparse.csc_array(spoilt(np.nan)), ValueError, AT_THE_PLACE),
    "None": (spoilt(None, whole_numbers().astype(object)).tolist(), ValueError, AT_THE_PLACE),
    "masked": (np.ma.masked_equal(spoilt(-1).astype(int), -1), ValueError, f"missing.*{AT_THE_PLACE}"),
    "masked rows in a list": (list(np.ma.masked_equal(spoilt(-1), -1)), ValueError, AT_THE_PLACE),
    "pandas NA": (pd.DataFrame(spoilt(np.nan), columns=NAMES).astype("Int64"), ValueError, "41, column 'd'"),
    "Polars null": (polars_rows(spoilt(np.nan)).fill_nan(None).cast(pl.Int64), ValueError, "41, column 'd'"),
    "no rows": (np.empty((0, 5)), ValueError, "no rows"),
    "no columns": (np.empty((60, 0)), ValueError, "no columns"),
    "an empty frame": (pd.DataFrame(columns=NAMES), ValueError, "no rows"),
    "an empty Polars frame": (pl.DataFrame(), ValueError, "no rows"),
    "three dimensions": (np.ones((60, 5, 2)), ValueError, "shape"),
    "a number": (3.0, ValueError, "shape"),
    "ragged": ([[1, 2], [3]], ValueError, "equal length"),
    "complex": (whole_numbers() + 1j, ValueError, "complex"),
    "complex objects": (spoilt(np.complex128(1j), whole_numbers().astype(object)), ValueError, "complex"),
    "sparse complex": (sparse.csr_array(whole_numbers() + 1j), ValueError, "complex"),
    "digits as text": (spoilt("12", whole_numbers().astype(object)), TypeError, f"'12' in {AT_THE_PLACE}"),
    "times": (whole_numbers().astype("i8").astype("M8[s]"), TypeError, "datetime64"),
    "pandas text": (with_column(pd.DataFrame, ["Bern"] * 60), TypeError, "'town'"),
    "pandas category": (with_column(pd.DataFrame, pd.Categorical([1] * 60)), TypeError, "'town'"),
    "Polars text": (with_column(polars_rows, ["Bern"] * 60), TypeError, "'town'"),
    "Arrow text": (arrow_table(whole_numbers()).append_column("town", [["Bern"] * 60]), TypeError, "'town'"),
    "Arrow null": (polars_rows(spoilt(np.nan)).fill_nan(None).to_arrow(), ValueError, "41, column 'd'"),
    "named rows": (pd.DataFrame(spoilt(np.nan), range(100, 160)), ValueError, r"row 141 \(position 41\)"),
    "ragged vectors": (pd.Series([[1, 2], [3]]), ValueError, "equal length.*position 1"),
    "ragged Polars lists": (pl.Series([[1, 2], [3]]), ValueError, "equal length.*position 1"),
    "nested vectors": (pl.Series(np.ones((3, 2, 2))), ValueError, "nested"),
    "nested pandas vectors": (pd.Series(list(np.ones((3, 2, 2)))), ValueError, "nested"),
    "a missing vector": (pd.Series([[1, 2], None]), ValueError, "none at position 1"),
    "a null Polars vector": (pl.Series([[1, 2], None]).list.to_array(2), ValueError, "none at position 1"),
    "a null Arrow vector": (pa.array([[1, 2], None]), ValueError, "none at position 1"),
    "a lazy frame": (polars_rows(whole_numbers()).lazy(), TypeError, "LazyFrame"),
    "a dict": ({"a": [1, 2]}, TypeError, "real numbers"),
    "an index too large": (malformed("indices", 7, 5), ValueError, "malformed csr"),
    "a negative index": (malformed("indices", 7, -1, sparse.csc_array), ValueError, "malformed csc"),
    "a falling indptr": (malformed("indptr", 7, 0), ValueError, "malformed csr"),
    "an indptr that ends at 0": (malformed("indptr", -1, 0, sparse.csc_array), ValueError, "malformed csc"),
    "a list of another length": (malformed("rows", 7, [], sparse.lil_array), ValueError, "malformed lil"),
    "a listed index too large": (malformed("rows", 7, [0, 1, 2, 3, 9], full_lil), ValueError, "malformed"),
    "an indptr too long": (malformed("indptr", -1, 10**6), ValueError, "malformed csr"),
    "a coordinate too large": (malformed("row", 7, 60, sparse.coo_array), ValueError, "malformed coo"),
}


@pytest.mark.parametrize("name", [*CALLS, "heatmap", "plot"])
def test_refusals(name):
    like = whole_numbers()
    pictures = {"heatmap": lambda X, like: fc.heatmap(X), "plot": lambda X, like: fc.kmeans(like, 2).plot(X)}
    wrong = {}
    for fault, (X, error, message) in REFUSALS.items():
        try:
            with pytest.raises(error, match=message):
                (CALLS | pictures)[name](X, like)
        except (Exception, pytest.fail.Exception) as failure:
            wrong[fault] = str(failure)
    assert not wrong


@pytest.mark.parametrize("name", [name for name in CALLS if "cosine" in name])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_zero_row_has_no_cosine(name, form):
    X = whole_numbers()
    X[41] = 0
    with pytest.raises(ValueError, match=r"row 41 .*zeros"):
        CALLS[name](form(X), whole_numbers())


@pytest.mark.parametrize("name", CALLS)
def test_a_bad_thread_count_is_named(name):
    X = whole_numbers()
    for threads, error in (0, ValueError), (1.5, TypeError):
        with pytest.raises(error, match="threads"):
            CALLS[name](X, X, threads=threads)


@pytest.mark.parametrize("form", ["csr", "csc", "bsr", "coo"])
@given(data=st.data())
def test_a_damaged_sparse_matrix_is_refused_or_read_as_scipy_reads_it(form, data):
    S = sparse.csr_array(whole_numbers(12, 4)).asformat(form)
    part = getattr(S, data.draw(st.sampled_from(["row", "col"] if form == "coo" else ["indices", "indptr"])))
    part[data.draw(st.integers(0, len(part) - 1))] = data.draw(st.integers(-2, 40) | st.just(2**31 - 1))
    try:
        found = fc.pdist(S)
    except ValueError as error:
        assert f"malformed {form}" in str(error)
    else:
        assert_allclose(found, fc.pdist(S.tocsr().toarray()))

"""The forms in which users hold their data: arrays, lists, frames and sparse matrices.

Only the form is checked here, in constant time where no conversion is needed. `Rows` checks the values.
"""

from __future__ import annotations

import mmap
import re
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np

from .._core.resources import require_memory
from .._kernels.rows.csr_check import is_canonical
from .frames import is_table, table_values
from .names import column_names, is_frame, library, match_columns, row_names
from .rows import Rows
from .values import REAL_KINDS, holds_vectors, not_real, real_array

MOST_ROWS = 2**31 - 1  # labels and row numbers are int32


def as_rows(X: Any, name: str = "X") -> Rows:
    """View `X` as rows. One dimension is one column, and masked or null entries become NaN."""
    if isinstance(X, Rows):
        return X
    X = in_memory(X)
    if hasattr(type(X), "tocsr"):
        return _sparse_rows(X, name)
    values, columns = table_values(X, name) if is_table(X) else (real_array(X, name), None)
    if values.ndim == 1:
        values = values[:, None]
    n, d = check_shape(values.shape, name)
    return Rows(values, n, d, name=name, columns=columns, index=row_names(X), mapped=_is_mapped(values))


def as_numbers(X: Any, name: str) -> np.ndarray:
    """An argument in any dense form as real numbers of the shape that it has."""
    X = in_memory(X)
    return table_values(X, name)[0] if is_table(X) else real_array(X, name)


def in_memory(X: Any) -> Any:
    """A Dask collection computed, with the mask or the names that `numpy.asarray` would drop.

    An Arrow table comes without the columns in which pandas keeps an unnamed index.
    """
    if library(X) == "pyarrow" and is_frame(X):
        return X.drop_columns([name for name in X.column_names if re.fullmatch(r"__index_level_\d+__", name)])
    if library(X) != "dask" or not hasattr(X, "compute"):
        return X
    if hasattr(X, "chunks"):
        require_memory(X.nbytes, "computing a Dask array whole", "pass a sample of its rows")
    return X.compute()


def is_flat(X: Any) -> bool:
    """Whether `X` is one dimension of numbers, as condensed distances are. A column of vectors is not."""
    if is_table(X):
        return (
            not is_frame(X) and table_values(X[:1] if row_names(X) is None else X.head(1), "X")[0].ndim == 1
        )
    if isinstance(X, (list, tuple)):
        return not X or np.ndim(X[0]) == 0
    return len(np.shape(X)) == 1 and not holds_vectors(X)


def as_start(init: Any, X: Any) -> Rows:
    """Starting centres for a fit of `X`. If both are frames that name their columns, in the order of `X`."""
    if (names := column_names(init)) is not None:
        columns = column_names(X) or ()
        unnamed = any(labels == tuple(range(len(labels))) for labels in (names, columns))
        if not unnamed or set(names) == set(columns):
            init = match_columns(init, columns, "init")
    return replace(as_rows(init, "init"), columns=None)


def check_shape(shape: tuple[int, ...], name: str, most_rows: float = MOST_ROWS) -> tuple[int, int]:
    if len(shape) != 2:
        raise ValueError(f"{name} must have shape (rows, columns) or (rows,), not {shape}")
    n, d = shape
    if n == 0 or d == 0:
        raise ValueError(f"{name} has no {'columns' if n else 'rows'}: its shape is {shape}")
    if n > most_rows:
        raise ValueError(f"{name} has {n} rows, but the limit is {most_rows}")
    if d > MOST_ROWS:
        raise ValueError(f"{name} has {d} columns, but the limit is {MOST_ROWS}")
    return n, d


def _is_mapped(values: Any) -> bool:
    while isinstance(values, np.ndarray):
        values = values.base
    return isinstance(values, mmap.mmap)


def _sparse_rows(X: Any, name: str) -> Rows:
    """Any SciPy format as canonical CSR."""
    if X.dtype.kind not in REAL_KINDS:
        raise not_real(name, X.dtype)
    shape = check_shape(X.shape if len(X.shape) != 1 else (X.shape[0], 1), name)
    if X.format == "csr" and X.shape == shape and (rows := _canonical_rows(X, name)):
        return rows
    X = well_formed(X, name).reshape(shape).tocsr()
    X.indices = X.indices.astype(np.int32, copy=False)
    if rows := _canonical_rows(X, name):
        return rows
    tidy = type(X)((X.data, X.indices, X.indptr), shape=shape, copy=True)
    tidy.sum_duplicates()
    return _sparse_rows(tidy, name)


def _canonical_rows(X: Any, name: str) -> Rows | None:
    n, d = X.shape
    fits = X.indices.ndim == 1 and X.indices.shape == X.data.shape and X.indptr.shape == (n + 1,)
    if not (fits and X.indices.dtype == np.int32 and X.indptr.dtype.kind in "iu"):
        return None
    starts, indices = X.indptr.astype(np.int64), np.require(X.indices, None, ["C", "A"])
    if not is_canonical(starts, indices, d):
        return None
    return Rows(X.data[: starts[-1]], n, d, starts, indices[: starts[-1]], name)


def well_formed(X: Any, name: str) -> Any:
    """A shallow copy of a sparse matrix, with its structure checked, since SciPy's converters trust that."""
    X = copy(X)  # the checks replace attributes
    try:
        if X.format == "lil" and list(map(len, X.rows)) != list(map(len, X.data)):
            raise ValueError("its indices and values differ in length")
        if hasattr(X, "check_format"):
            X.check_format()
            if not X.nnz > 0 and X.indptr.any():  # which that passes over
                raise ValueError("its indptr does not rise from 0")
        return type(X)(X) if X.format in ("coo", "dia") else X  # their constructors check them
    except ValueError as error:
        raise ValueError(f"{name} is a malformed {X.format} matrix: {error}") from error

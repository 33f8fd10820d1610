"""The forms in which users hold their data: arrays, lists, frames and sparse matrices.

Only the form is checked here, in constant time where no conversion is needed. `Rows.magnitude` checks values.
"""

from __future__ import annotations

import mmap
import re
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
    """Any SciPy format as canonical CSR. SciPy's converters trust the structure, so it is checked first."""
    if X.dtype.kind not in REAL_KINDS:
        raise not_real(name, X.dtype)
    n, d = check_shape(X.shape if len(X.shape) != 1 else (X.shape[0], 1), name)
    is_csr = X.format == "csr" and len(X.shape) == 2
    if is_csr and (rows := _canonical_rows(X.data, X.indices, X.indptr, n, d, name)):
        return rows
    if fault := _structure_fault(X):
        raise ValueError(f"{name} is a malformed {X.format} matrix: {fault}")
    if not is_csr:
        return _sparse_rows(X.reshape((n, d)).tocsr(), name)
    size = X.indptr[-1]  # the indices may have another dtype, or spare room
    parts = X.data[:size], np.asarray(X.indices[:size], np.int32), X.indptr, n, d, name
    if rows := _canonical_rows(*parts):
        return rows
    tidy = type(X)((X.data, X.indices, X.indptr), shape=X.shape, copy=True)
    tidy.sum_duplicates()
    return _sparse_rows(tidy, name)


def _canonical_rows(
    values: np.ndarray, indices: np.ndarray, indptr: np.ndarray, n: int, d: int, name: str
) -> Rows | None:
    fits = indices.ndim == 1 and indices.shape == values.shape and indptr.shape == (n + 1,)
    if not (fits and indices.dtype == np.int32 and indptr.dtype.kind in "iu"):
        return None
    starts, indices = indptr.astype(np.int64), np.require(indices, None, ["C", "A"])
    if not is_canonical(starts, indices, d):
        return None
    return Rows(values[: starts[-1]], n, d, starts, indices[: starts[-1]], name)


def _structure_fault(X: Any) -> str | None:
    def outside(indices: np.ndarray, size: int) -> bool:
        return indices.dtype.kind not in "iu" or (
            len(indices) > 0 and not 0 <= indices.min() <= indices.max() < size
        )

    if X.format == "coo":
        axes = X.coords if hasattr(X, "coords") else (X.row, X.col)
        if any(axis.shape != X.data.shape for axis in axes):
            return "its coordinates and values differ in length"
        if any(outside(axis, size) for axis, size in zip(axes, X.shape, strict=True)):
            return "a coordinate lies outside its shape"
    elif X.format in ("csr", "csc", "bsr"):
        shape = np.floor_divide((1, *X.shape)[-2:], X.blocksize if X.format == "bsr" else 1)
        major, minor = shape[::-1] if X.format == "csc" else shape
        if X.data.ndim != (3 if X.format == "bsr" else 1) or X.indices.shape != X.data.shape[:1]:
            return "its indices and values differ in length"
        if X.indptr.shape != (major + 1,) or outside(X.indptr, len(X.indices) + 1):
            return "its indptr does not fit its shape and its values"
        if X.indptr[0] != 0 or (X.indptr[1:] < X.indptr[:-1]).any():
            return "its indptr does not rise from 0"
        if outside(X.indices[: X.indptr[-1]], minor):
            return "an index lies outside its shape"
    elif X.format == "lil" and list(map(len, X.rows)) != list(map(len, X.data)):
        return "its indices and values differ in length"
    elif X.format == "dia" and X.offsets.shape != X.data.shape[:1]:
        return "its offsets and diagonals differ in number"
    return None

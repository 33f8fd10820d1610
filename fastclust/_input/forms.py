"""The forms in which users hold their data: arrays, lists, frames and sparse matrices.

Only the form is checked here, in constant time where no conversion is needed. `Rows.magnitude` checks values.
"""

from __future__ import annotations

import mmap
from dataclasses import replace
from functools import lru_cache
from typing import Any

import numpy as np

from .._kernels.rows.csr_check import is_canonical
from .rows import Rows

REAL_KINDS = "biuf"
# NumPy would turn these into floats, though the text "12" is as likely a postcode.
FALSE_NUMBERS = (str, bytes, complex, np.complexfloating, np.datetime64, np.timedelta64)
FRAME_LIBRARIES = ("pandas", "polars")
TOO_WIDE = ("Decimal", "Int128", "UInt128")  # Polars types that NumPy lacks
MOST_ROWS = 2**31 - 1  # labels and row numbers are int32


def as_rows(X: Any, name: str = "X") -> Rows:
    """View `X` as rows. One dimension is one column, and masked or null entries become NaN."""
    columns = index = None
    if type(X) is not np.ndarray:
        if isinstance(X, Rows):
            return X
        if hasattr(type(X), "tocsr"):
            return _sparse_rows(X, name)
        if is_frame(X) or (hasattr(X, "to_frame") and _library(X.__class__) in FRAME_LIBRARIES):
            X, columns, index = _frame_parts(X, name)
    values = X if type(X) is np.ndarray and X.dtype.kind in REAL_KINDS else _real_array(X, name)
    if values.ndim == 1:
        values = values[:, None]
    n, d = check_shape(values.shape, name)
    return Rows(
        values, n, d, None, None, name, columns, index, values.base is not None and _is_mapped(values)
    )


def is_frame(X: Any, libraries: tuple[str, ...] = FRAME_LIBRARIES) -> bool:
    return hasattr(type(X), "columns") and _library(X.__class__) in libraries


def column_names(X: Any) -> tuple[Any, ...] | None:
    return _names(X.columns) if is_frame(X, (*FRAME_LIBRARIES, "dask")) else None


def _names(columns: Any) -> tuple[Any, ...]:
    return tuple(columns if type(columns) is list else columns.tolist())  # an Index is slow to iterate


def match_columns(X: Any, columns: tuple[Any, ...] | None, name: str = "X") -> Any:
    """If `X` is a frame, and a model is fitted on `columns`, those columns of `X` in that order."""
    if columns is None or (present := column_names(X)) is None or present == columns:
        return X
    if len(set(columns)) < len(columns) or len(set(present)) < len(present):
        raise ValueError(f"the columns of {name} cannot be matched to the fitted ones, since names repeat")
    if absent := [column for column in columns if column not in X.columns]:
        raise ValueError(f"{name} lacks the fitted columns {absent}; it has {list(present)}")
    return X[list(columns)]


def as_start(init: Any, X: Any) -> Rows:
    """Starting centres for a fit of `X`. If both are frames that name their columns, in the order of `X`."""
    names = None if type(init) is np.ndarray else column_names(init)
    if names is None:
        return as_rows(init, "init")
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


@lru_cache(16)
def _library(kind: type) -> str:
    """The package that defines this class, or the frame class that it extends."""
    packages = [base.__module__.partition(".")[0] for base in kind.__mro__]
    return next((package for package in packages if package in FRAME_LIBRARIES), packages[0])


def _is_mapped(values: Any) -> bool:
    while isinstance(values, np.ndarray):
        values = values.base
    return isinstance(values, mmap.mmap)


def _real_array(X: Any, name: str) -> np.ndarray:
    try:
        if isinstance(X, (list, tuple)) and np.ma.MaskedArray in set(map(type, X)):
            X = np.ma.stack(X)  # `asarray` would drop the masks of the rows
        values = np.asarray(X)
    except ValueError as error:
        raise ValueError(f"{name} must be a table of numbers with rows of equal length") from error
    if values.dtype.kind in "OUST":
        values = _from_objects(values if values.dtype.kind == "O" else np.asarray(X, object), name)
    if values.dtype.kind not in REAL_KINDS:
        raise _not_real(name, values.dtype)
    if type(X) is not np.ndarray and np.ma.is_masked(X):
        values = np.where(
            np.ma.getmask(X), np.array(np.nan, np.promote_types(values.dtype, np.float16)), values
        )
    return values


def _not_real(what: str, dtype: Any) -> Exception:
    if getattr(dtype, "kind", None) == "c":
        return ValueError(f"{what} holds complex values; use their real and imaginary parts as columns")
    return TypeError(f"{what} must hold real numbers, not {dtype}")


def _from_objects(objects: np.ndarray, name: str) -> np.ndarray:
    if any(issubclass(kind, FALSE_NUMBERS) for kind in set(map(type, objects.flat))):
        place, value = next(item for item in np.ndenumerate(objects) if isinstance(item[1], FALSE_NUMBERS))
        if np.iscomplexobj(value):
            raise _not_real(name, np.dtype(complex))
        where = ", ".join(f"{axis} {i}" for axis, i in zip(("row", "column"), place, strict=False))
        raise TypeError(f"{name} must hold real numbers, but has {value!r} in {where or 'their place'}")
    try:
        return objects.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"{name} must hold real numbers: {error}") from error


def _frame_parts(X: Any, name: str) -> tuple[np.ndarray, tuple[Any, ...] | None, Any]:
    """The values, column names and row names of a pandas or Polars frame or series."""
    pandas = _library(X.__class__) == "pandas"
    if not hasattr(X, "to_numpy"):
        raise TypeError(f"{name} must be a frame or a series that holds its values, not {type(X).__name__}")
    columns = _names(X.columns) if hasattr(type(X), "columns") else None
    frame = X if columns is not None else X.to_frame()
    if not pandas:
        return _polars_values(frame, name), columns, None
    dtypes = set(frame.dtypes.tolist())
    if all(isinstance(dtype, np.dtype) and dtype.kind in REAL_KINDS for dtype in dtypes):
        return frame.to_numpy(np.result_type(*dtypes) if dtypes else float), columns, frame.index
    values = np.empty(frame.shape, order="F")
    for j, (column, series) in enumerate(frame.items()):
        what = f"column {column!r} of {name}"
        if series.dtype.kind in REAL_KINDS:
            values[:, j] = series.to_numpy(np.float64, na_value=np.nan)
        elif series.dtype.kind == "O" and series.dtype.name != "category":
            values[:, j] = _from_objects(series.to_numpy(object, na_value=np.nan), what)
        else:
            raise _not_real(what, series.dtype)
    return values, columns, frame.index


def _polars_values(frame: Any, name: str) -> np.ndarray:
    dtypes = frame.dtypes
    kinds: list[Any] = list(map(type, dtypes))
    for kind in dict.fromkeys(kinds):
        if not (kind.is_numeric() or kind.__name__ == "Boolean"):
            place = kinds.index(kind)
            raise _not_real(f"column {frame.columns[place]!r} of {name}", dtypes[place])
        if kind.__name__ in TOO_WIDE:
            frame = frame.cast({column: float for column, own in frame.schema.items() if type(own) is kind})
    return frame.to_numpy()


def _sparse_rows(X: Any, name: str) -> Rows:
    """Any SciPy format as canonical CSR. SciPy's converters trust the structure, so it is checked first."""
    if X.dtype.kind not in REAL_KINDS:
        raise _not_real(name, X.dtype)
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

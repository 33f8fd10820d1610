"""The values of pandas, Polars and Arrow tables and columns."""

from __future__ import annotations

from typing import Any

import numpy as np

from .names import column_names, is_frame, library, vector_names
from .values import REAL_KINDS, from_objects, is_vector_type, not_real, real_array

ARROW_LISTS = ("list<", "large_list<", "fixed_size_list<")
ARROW_NUMBERS = ("int", "uint", "halffloat", "float", "double", "bool")
POLARS_TOO_WIDE = ("Decimal", "Int128", "UInt128")  # NumPy lacks them
TEXT_ADVICE = (
    "; drop that column, or use metric='gower', with which trees and kmedoids take text and categories"
)


def is_table(X: Any) -> bool:
    """Whether `X` is a frame or a column of a table library, and not a lazy one of Dask."""
    return library(X) in _READERS and (is_frame(X) or hasattr(X, "to_frame") or hasattr(X, "null_count"))


def split_columns(X: Any, name: str) -> list[Any]:
    """Each column of a table as its library's series or array."""
    if not is_frame(X):
        return [X]
    match library(X):
        case "pandas":
            return [series for _, series in X.items()]
        case "pyarrow":
            return X.columns
        case _ if hasattr(X, "get_columns"):
            return X.get_columns()
    raise TypeError(f"{name} must be a frame or a series that holds its values, not {type(X).__name__}")


def table_values(X: Any, name: str) -> tuple[np.ndarray, tuple[Any, ...] | None]:
    """The numbers of a table, and the names of their columns. A column of vectors becomes many."""
    if library(X) == "pandas" and is_frame(X):
        dtypes = set(X.dtypes.tolist())
        if all(isinstance(dtype, np.dtype) and dtype.kind in REAL_KINDS for dtype in dtypes):
            return X.to_numpy(np.result_type(*dtypes) if dtypes else float), column_names(X)  # often a view
    columns = split_columns(X, name)
    names = column_names(X)
    if names is None:
        return column_values(X, name), None
    if library(X) == "polars" and all(dtype.is_float() for dtype in X.dtypes):
        return X.to_numpy(), names  # a view where it can be, and else copied on all cores
    parts, part_names = [], list[Any]()
    for column, label in zip(columns, names, strict=True):
        values = column_values(column, f"column {label!r} of {name}")
        parts.append(values.T if values.ndim == 2 else values[None])
        part_names += vector_names(label, values.shape[1]) if values.ndim == 2 else [label]
    if not parts:
        return np.empty((len(X), 0)), names
    return (parts[0] if len(parts) == 1 else np.concatenate(parts)).T, tuple(part_names)


def column_values(column: Any, what: str) -> np.ndarray:
    """One number for each row, or one row of numbers for a column of vectors. Nulls become NaN."""
    return _READERS[library(column)](column, what)


def _pandas_values(series: Any, what: str) -> np.ndarray:
    dtype = series.dtype
    if hasattr(dtype, "pyarrow_dtype"):
        return _arrow_values(series.array.__arrow_array__(), what)
    if dtype.kind in REAL_KINDS:
        plain = isinstance(dtype, np.dtype)
        return series.to_numpy() if plain else series.to_numpy(np.float64, na_value=np.nan)
    if dtype.kind != "O" or dtype.name == "category":
        raise not_real(what, dtype, _text_advice(what, dtype.name == "category"))
    objects = series.to_numpy(object, na_value=np.nan)
    if not any(map(is_vector_type, set(map(type, objects)))):
        return from_objects(objects, what, series.index, _text_advice(what))
    length = _refuse_ragged(
        np.array([len(item) if is_vector_type(type(item)) else np.nan for item in objects]), what
    )
    return _as_vectors(real_array(objects, what), len(objects), length, what)


def _polars_values(series: Any, what: str) -> np.ndarray:
    kind = type(series.dtype).__name__
    if kind in ("Array", "List"):
        length = _refuse_ragged((series.arr if kind == "Array" else series.list).len().to_numpy(), what)
        values = _polars_values(series.explode(), what)[: len(series) * length]  # an empty list gives a null
        return _as_vectors(values, len(series), length, what)
    if not (series.dtype.is_numeric() or kind in ("Boolean", "Null")):
        raise not_real(what, series.dtype, _text_advice(what, kind in ("String", "Categorical", "Enum")))
    if kind in POLARS_TOO_WIDE or (kind in ("Boolean", "Null") and series.null_count()):
        series = series.cast(float)
    return series.to_numpy()


def _arrow_values(array: Any, what: str) -> np.ndarray:
    if hasattr(array, "chunks"):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if str(array.type).startswith("extension<arrow.fixed_shape_tensor"):
        array = array.storage
    kind = str(array.type)
    if kind.startswith(ARROW_LISTS):
        length = _refuse_ragged(array.value_lengths().to_numpy(zero_copy_only=False), what)
        return _as_vectors(_arrow_values(array.flatten(), what), len(array), length, what)
    if kind.startswith(("decimal", "null")) or (kind == "bool" and array.null_count):
        array = array.cast("double")
    elif not kind.startswith(ARROW_NUMBERS):
        raise not_real(what, kind, _text_advice(what, "string" in kind or kind.startswith("dictionary")))
    return array.to_numpy(zero_copy_only=False)


_READERS: dict[Any, Any] = {"pandas": _pandas_values, "polars": _polars_values, "pyarrow": _arrow_values}


def _text_advice(what: str, is_text: bool = True) -> str:
    return TEXT_ADVICE if is_text and what.startswith("column ") else ""


def _as_vectors(values: np.ndarray, n: int, length: int, what: str) -> np.ndarray:
    if values.size != n * length:
        raise ValueError(f"{what} must hold a number or a flat vector in each row, not nested vectors")
    return values.reshape(n, length)


def _refuse_ragged(lengths: np.ndarray, what: str) -> int:
    """The one length of a column's vectors. That of a missing vector is NaN."""
    if (absent := np.isnan(lengths)).any():
        raise ValueError(f"{what} holds vectors, but has none at position {absent.argmax()}; drop such rows")
    if (other := lengths != lengths[:1]).any():
        raise ValueError(
            f"{what} must hold vectors of equal length, but the first has {lengths[0]:.0f} values and that "
            f"at position {other.argmax()} has {lengths[other.argmax()]:.0f}"
        )
    return int(lengths[0]) if len(lengths) else 0

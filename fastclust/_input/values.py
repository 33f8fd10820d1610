"""Arrays, lists and Python objects as arrays of real numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from .names import row_label

REAL_KINDS = "biuf"
# NumPy would turn these into floats, though the text "12" is as likely a postcode.
FALSE_NUMBERS = (str, bytes, complex, np.complexfloating, np.datetime64, np.timedelta64)


def real_array(X: Any, name: str) -> np.ndarray:
    """`X` in the real dtype that it has, or else as float64. Masked entries and None become NaN."""
    try:
        if holds_vectors(X):
            X = X.tolist()
        if isinstance(X, (list, tuple)) and np.ma.MaskedArray in set(map(type, X)):
            X = np.ma.stack(X)  # `asarray` would drop the masks of the rows
        values = np.asarray(X)
    except ValueError as error:
        raise ValueError(f"{name} must be a table of numbers with rows of equal length") from error
    if values.dtype.kind in "OUST":
        values = from_objects(values if values.dtype.kind == "O" else np.asarray(X, object), name)
    if values.dtype.kind not in REAL_KINDS:
        raise not_real(name, values.dtype)
    if np.ma.is_masked(X):
        nan = np.array(np.nan, np.promote_types(values.dtype, np.float16))
        values = np.where(np.ma.getmask(X), nan, values)
    return values


def is_vector_type(kind: type) -> bool:
    return (
        hasattr(kind, "__len__")
        and hasattr(kind, "__getitem__")
        and not issubclass(kind, (str, bytes, dict, np.generic))
    )


def holds_vectors(X: Any) -> bool:
    """Whether `X` is an array of objects that are rows, as a pandas column of vectors gives."""
    return (
        type(X) is np.ndarray
        and X.dtype == object
        and X.ndim == 1
        and len(X) > 0
        and is_vector_type(type(X[0]))
    )


def from_objects(objects: np.ndarray, name: str, index: Any = None, text_advice: str = "") -> np.ndarray:
    kinds = set(map(type, objects.flat))
    if any(issubclass(kind, FALSE_NUMBERS) for kind in kinds):
        place, value = next(item for item in np.ndenumerate(objects) if isinstance(item[1], FALSE_NUMBERS))
        if np.iscomplexobj(value):
            raise not_real(name, np.dtype(complex))
        where = row_label(index, place[0]) if place else "their place"
        where += f", column {place[1]}" if len(place) > 1 else ""
        advice = text_advice if isinstance(value, str) else ""
        raise TypeError(f"{name} must hold real numbers, but has {value!r} in {where}{advice}")
    if any(kind.__name__ == "NAType" for kind in kinds):  # pandas.NA, which `float` refuses
        absent = [type(value).__name__ == "NAType" for value in objects.flat]
        objects = np.where(np.reshape(absent, objects.shape), np.nan, objects)
    try:
        return objects.astype(np.float64)
    except (TypeError, ValueError, OverflowError) as error:
        raise TypeError(f"{name} must hold real numbers: {error}") from error


def not_real(what: str, dtype: Any, advice: str = "") -> Exception:
    if getattr(dtype, "kind", None) == "c":
        return ValueError(f"{what} holds complex values; use their real and imaginary parts as columns")
    return TypeError(f"{what} must hold real numbers, not {dtype}{advice}")

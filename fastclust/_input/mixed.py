"""Tables that mix numbers with text, categories and Booleans, as rows of numbers and codes."""

from __future__ import annotations

import datetime
import decimal
import numbers
from typing import Any, TypeGuard

import numpy as np

from .forms import as_rows, check_shape, in_memory
from .frames import column_values, is_table, split_columns
from .names import column_names, library, places_of, row_names
from .rows import Rows
from .values import real_array

# Of a column: the value that each code stands for; "time" or "duration", in seconds; None for numbers.
Kind = tuple[Any, ...] | str | None
Categories = tuple[Kind, ...]
Column = tuple[np.ndarray, Kind]  # with NaN for missing values

# Text identifies rows, and groups none, if this share of this many values or more are different.
IDENTIFYING_SHARE = 0.9
FEWEST_IDENTIFIERS = 10
EPOCH = datetime.datetime(1970, 1, 1)


class Texts(tuple):
    """The categories of a column that was not declared categorical."""


def is_coded(kind: Kind) -> TypeGuard[tuple[Any, ...]]:
    return isinstance(kind, tuple)


def coded_rows(X: Any, name: str = "X") -> tuple[Rows, Categories]:
    """The rows with a code for each category, and the categories."""
    X = in_memory(X)
    if not _holds_only_numbers(X):
        return _coded(X, name)
    rows = as_rows(X, name)
    return rows, ((False, True) if rows.values.dtype.kind == "b" and not rows.sparse else None,) * rows.d


def coded_like(X: Any, categories: Categories, name: str) -> Rows:
    """New rows in the codes of these categories. A value that is not among them gets a code of its own."""
    if all(known is None for known in categories) and _holds_only_numbers(X):
        return as_rows(X, name)
    rows, kinds = _coded(X.toarray() if hasattr(X, "toarray") else X, name)
    for j, (values, kind, known) in enumerate(zip(rows.values.T, kinds, categories, strict=False)):
        present, what = ~np.isnan(values), f"{rows.column_label(j)} of {name}"
        if is_coded(known):
            found, codes = np.unique(values[present], return_inverse=True)
            own = [kind[int(code)] for code in found] if is_coded(kind) else found.tolist()
            _refuse_other_type(known, own, what)
            places = np.array(places_of(known, own), np.int64)
            values[present] = np.where(places < 0, len(known) + np.arange(len(own)), places)[codes]
        elif kind != known and present.any():
            held = repr(kind[0]) if is_coded(kind) else f"{kind or 'number'}s"
            raise TypeError(
                f"{what} must hold {known or 'number'}s, as the fitted one does, but has {held}; convert it"
            )
    return rows


def _refuse_other_type(known: tuple[Any, ...], own: list[Any], what: str) -> None:
    """Codes that were fitted as text and are now read as numbers, or the reverse, would all pass for new."""
    for old, new in (str, numbers.Real), (numbers.Real, str):
        if known and own and all(isinstance(v, old) for v in known) and all(isinstance(v, new) for v in own):
            raise TypeError(
                f"{what} has values such as {own[0]!r}, but the fitted one has categories such as "
                f"{known[0]!r}; convert it to the type that was fitted"
            )


def refuse_identifiers(rows: Rows, categories: Categories) -> None:
    for j, own in enumerate(categories):
        if isinstance(own, Texts):
            present = np.count_nonzero(~np.isnan(rows.values[:, j]))
            if present >= FEWEST_IDENTIFIERS and len(own) >= IDENTIFYING_SHARE * present:
                raise ValueError(
                    f"{rows.column_label(j)} of X has {len(own)} different texts in {present} rows, as an id "
                    "has, so it would only push all rows apart; drop it, or make it the index"
                )


def _holds_only_numbers(X: Any) -> bool:
    return not is_table(X) and hasattr(X, "dtype") and getattr(X.dtype, "kind", "O") not in "OUSTMm"


def _coded(X: Any, name: str) -> tuple[Rows, Categories]:
    columns = _columns(X, name)
    n, d = check_shape((len(columns[0][0]) if columns else len(X), len(columns)), name)
    values, kinds = zip(*columns, strict=True)
    table = np.stack(values, dtype=np.float64).T
    return Rows(table, n, d, name=name, columns=column_names(X), index=row_names(X)), kinds


def _columns(X: Any, name: str) -> list[Column]:
    if is_table(X):
        series = split_columns(X, name)
        labels = column_names(X) or range(len(series))
        return [
            _of_series(one, f"column {label!r} of {name}") for one, label in zip(series, labels, strict=True)
        ]
    values = X if isinstance(X, np.ndarray) else np.array(X, object)  # as text, numbers would be lost
    if np.ma.isMA(values):
        values = np.where(np.ma.getmaskarray(values), np.array(None), np.ma.getdata(values).astype(object))
    values = np.asarray(values[:, None] if values.ndim == 1 else values)
    check_shape(values.shape, name)
    return [_of_array(column, f"column {j} of {name}") for j, column in enumerate(values.T)]


def _of_series(series: Any, what: str) -> Column:
    match library(series):
        case "pandas" if hasattr(series.dtype, "pyarrow_dtype"):
            return _of_series(series.array.__arrow_array__(), what)
        case "pandas" if series.dtype.name.startswith("period["):
            return _of_series(series.dt.start_time, what)
        case "pandas" if series.dtype.kind in "Mm":
            return _of_array(series.to_numpy(f"{series.dtype.kind}8[us]"), what)
        case "pandas" if series.dtype.kind in "bO":
            return _of_objects(series.to_numpy(object).tolist(), what, series.dtype.name == "category")
        case "polars" if series.dtype.is_temporal():
            return _of_array(series.to_numpy(), what)
        case "polars" if not series.dtype.is_numeric():
            return _of_objects(series.to_list(), what, type(series.dtype).__name__ in ("Categorical", "Enum"))
        case "pyarrow" if str(series.type).startswith(("timestamp", "date", "duration")):
            return _of_array(series.to_numpy(zero_copy_only=False), what)
        case "pyarrow" if not str(series.type).startswith(("int", "uint", "halffloat", "float", "double")):
            return _of_objects(series.to_pylist(), what, str(series.type).startswith("dictionary"))
    return column_values(series, what), None


def _of_array(values: np.ndarray, what: str) -> Column:
    second = np.timedelta64(1, "s")
    match values.dtype.kind:
        case "M":
            return (values - np.datetime64(0, "s")) / second, "time"
        case "m":
            return values / second, "duration"
        case "b" | "O" | "U" | "S" | "T":
            return _of_objects(values.tolist(), what, False)
        case _:
            return real_array(values, what), None


def _of_objects(objects: list[Any], what: str, categorical: bool) -> Column:
    try:
        values = dict.fromkeys(objects, np.nan)
    except TypeError as error:
        raise TypeError(f"{what} must hold one number, text or category in each row: {error}") from error
    present = [value for value in values if not _is_missing(value)]
    examples = {"category" if categorical else _kind(value): value for value in present}
    if len(examples) > 1 and examples.keys() != {"text", "category"}:
        first, second, *_ = examples.values()
        raise TypeError(
            f"{what} mixes values such as {first!r} and {second!r}; "
            "mark missing ones as None or NaN, or make the column categorical"
        )
    kind = next(iter(examples), "category" if categorical else "number")
    coded = kind in ("text", "category")
    values.update(zip(present, range(len(present)) if coded else map(_as_number, present), strict=True))
    found = np.fromiter(map(values.__getitem__, objects), np.float64, len(objects))
    if coded:
        return found, Texts(present) if kind == "text" else tuple(present)
    return found, None if kind == "number" else kind


def _is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def _kind(value: Any) -> str:
    if isinstance(value, (str, bytes)):
        return "text"
    if isinstance(value, (numbers.Real, decimal.Decimal)) and not isinstance(value, bool):
        return "number"
    if isinstance(value, (datetime.timedelta, datetime.time)):
        return "duration"
    return "time" if isinstance(value, datetime.date) else "category"


def _as_number(value: Any) -> float:
    if isinstance(value, datetime.time):
        value = datetime.datetime.combine(EPOCH, value)
    if isinstance(value, datetime.datetime):
        value = value - EPOCH.replace(tzinfo=value.tzinfo and datetime.timezone.utc)
    elif isinstance(value, datetime.date):
        value = value - EPOCH.date()
    return value.total_seconds() if isinstance(value, datetime.timedelta) else float(value)

"""Tables that mix numbers with text, categories and Booleans, as rows of numbers and codes."""

from __future__ import annotations

import datetime
import decimal
import numbers
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from .forms import as_rows, check_shape, in_memory
from .frames import column_values, is_table, split_columns
from .names import column_names, library, places_of, row_names
from .rows import Rows
from .values import real_array

# For each column: the value that each code stands for; "time" or "duration"; or None for plain numbers.
Categories = tuple[tuple[Any, ...] | str | None, ...]

# Text identifies rows, and groups none, if this share of this many values or more are different.
IDENTIFYING_SHARE = 0.9
FEWEST_IDENTIFIERS = 10
EPOCH = datetime.datetime(1970, 1, 1)


class Column(NamedTuple):
    """`kind` is "number"; "time" or "duration", in seconds; or "text" or "category", which have codes."""

    kind: str
    values: np.ndarray  # NaN where missing
    categories: tuple[Any, ...] | None = None


def is_coded(own: tuple[Any, ...] | str | None) -> TypeGuard[tuple[Any, ...]]:
    """Whether the column with this entry of `Categories` holds codes."""
    return own is not None and not isinstance(own, str)


def coded_rows(X: Any, name: str = "X") -> tuple[Rows, Categories, list[str]]:
    """The rows with a code for each category, the categories, and the `Column.kind` of each column."""
    X = in_memory(X)
    if not is_table(X) and _holds_only_numbers(X):
        rows = as_rows(X, name)
        if rows.values.dtype.kind == "b" and not rows.sparse:
            return rows, ((False, True),) * rows.d, ["category"] * rows.d
        return rows, (None,) * rows.d, ["number"] * rows.d
    columns = _columns(X, name)
    categories = tuple(
        column.kind if column.kind in ("time", "duration") else column.categories for column in columns
    )
    return (
        _rows(X, name, [column.values for column in columns]),
        categories,
        [column.kind for column in columns],
    )


def coded_like(X: Any, categories: Categories, name: str) -> Rows:
    """New rows in the codes of these categories. A value that is not among them gets a code of its own."""
    if not any(own is not None for own in categories) and not is_table(X) and _holds_only_numbers(X):
        return as_rows(X, name)
    columns = _columns(X.toarray() if hasattr(X, "toarray") else X, name)
    rows = _rows(X, name, [column.values for column in columns])
    for j, (column, known) in enumerate(zip(columns, categories, strict=False)):
        present = ~np.isnan(rows.values[:, j])
        if is_coded(known):
            found, codes = np.unique(column.values[present], return_inverse=True)
            own = found.tolist() if column.categories is None else [column.categories[int(i)] for i in found]
            _refuse_other_type(known, own, f"{rows.column_label(j)} of {name}")
            places = np.array(places_of(known, own), np.int64)
            rows.values[present, j] = np.where(places < 0, len(known) + np.arange(len(own)), places)[codes]
        elif column.kind != (known or "number") and present.any():
            held = repr(column.categories[0]) if column.categories else f"{column.kind}s"
            raise TypeError(
                f"{rows.column_label(j)} of {name} must hold {known or 'number'}s, as the fitted one does, "
                f"but has {held}; convert it"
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


def refuse_identifiers(rows: Rows, categories: Categories, kinds: list[str]) -> None:
    for j, (own, kind) in enumerate(zip(categories, kinds, strict=True)):
        if kind == "text" and own is not None:
            present = np.count_nonzero(~np.isnan(rows.values[:, j]))
            if present >= FEWEST_IDENTIFIERS and len(own) >= IDENTIFYING_SHARE * present:
                raise ValueError(
                    f"{rows.column_label(j)} of X has {len(own)} different texts in {present} rows, as an id "
                    "has, so it would only push all rows apart; drop it, or make it the index"
                )


def _holds_only_numbers(X: Any) -> bool:
    return hasattr(X, "dtype") and getattr(X.dtype, "kind", "O") not in "OUSTMm"


def _rows(X: Any, name: str, columns: list[np.ndarray]) -> Rows:
    n, d = check_shape((len(columns[0]) if columns else len(X), len(columns)), name)
    return Rows(
        np.stack(columns, dtype=np.float64).T, n, d, name=name, columns=column_names(X), index=row_names(X)
    )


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
    return Column("number", column_values(series, what))


def _of_array(values: np.ndarray, what: str) -> Column:
    second = np.timedelta64(1, "s")
    match values.dtype.kind:
        case "M":
            return Column("time", (values - np.datetime64(0, "s")) / second)
        case "m":
            return Column("duration", values / second)
        case "b" | "O" | "U" | "S" | "T":
            return _of_objects(values.tolist(), what, False)
        case _:
            return Column("number", real_array(values, what))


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
    return Column(kind, found, tuple(present) if coded else None)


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

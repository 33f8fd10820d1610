"""The one place that recognises a table and its names, and the one that matches names.

No table library is imported: a table is known by the package that defines its class.
"""

from __future__ import annotations

import numbers
import re
from collections import Counter
from functools import lru_cache
from typing import Any

import numpy as np

LIBRARIES = ("pandas", "polars", "pyarrow", "dask")
LISTED_NAMES = 8  # in a message


def library(X: Any) -> str | None:
    """Which of the `LIBRARIES` defines the class of `X`, or a class that it extends."""
    return _library_of(X.__class__)


@lru_cache(32)
def _library_of(kind: type) -> str | None:
    packages = (base.__module__.partition(".")[0] for base in kind.__mro__)
    return next((package for package in packages if package in LIBRARIES), None)


def is_frame(X: Any) -> bool:
    """Whether `X` has named columns: a pandas, Polars or Dask frame, or an Arrow table or record batch."""
    return hasattr(type(X), "columns") and library(X) is not None


def column_names(X: Any) -> tuple[Any, ...] | None:
    if not is_frame(X):
        return None
    return tuple(_listed(X.column_names if library(X) == "pyarrow" else X.columns))


def row_names(X: Any) -> Any:
    """The index of a pandas frame or series, or None. No other table in memory names its rows."""
    return X.index if library(X) == "pandas" and hasattr(X, "iloc") else None


def row_label(index: Any, row: int | np.integer) -> str:
    """How a message calls the row at this position."""
    if index is None:
        return f"row {row}"
    [name] = _listed(index[row : row + 1])
    if isinstance(name, numbers.Real) or not index.is_unique:
        return f"row {row}" if name == row else f"row {name!r} (position {row})"
    return f"row {name!r}"


def vector_names(column: Any, length: int) -> list[str]:
    """The names of the columns that a column of vectors stands for."""
    return [f"{column}[{j}]" for j in range(length)]


def match_names(present: Any, wanted: Any, what: str, owner: str) -> np.ndarray | None:
    """Where each of the `wanted` names stands among the `present` ones, or None if positions decide.

    They do if the names are equal, if a side has none, or if a side is only numbered from 0 and the other has
    other names. `what` is as "the rows of X", and `owner`, which has the wanted names, as "row_tree".
    """
    if present is None or wanted is None or _same(present, wanted):
        return None
    present, wanted = _listed(present), _listed(wanted)
    places = places_of(present, wanted)
    if -1 in places and (_only_counts(present) or _only_counts(wanted)):
        return None
    if absent := [name for name, place in zip(wanted, places, strict=True) if place < 0]:
        raise ValueError(
            f"{what} cannot be matched to {owner} by name, since they lack {_some(absent)}; "
            "pass an array to go by position"
        )
    _refuse_repeats(present, wanted, places, f"{what} cannot be matched to {owner}")
    return np.array(places, np.int64)


def match_columns(X: Any, columns: tuple[Any, ...] | None, name: str = "X") -> Any:
    """If `X` is a frame, and a model is fitted on `columns`, those columns of `X` in that order."""
    if columns is None or (present := column_names(X)) is None or present == columns:
        return X
    wanted = _with_vectors_whole(columns, present)
    places = places_of(present, wanted)
    if absent := [column for column, place in zip(wanted, places, strict=True) if place < 0]:
        raise ValueError(f"{name} lacks the fitted columns {_some(absent)}; it has {_some(present)}")
    _refuse_repeats(present, wanted, places, f"the columns of {name} cannot be matched to the fitted ones")
    return pick_columns(X, places)


def pick_columns(X: Any, places: list[int]) -> Any:
    match library(X):
        case "pyarrow":
            return X.select(places)
        case "polars":
            return X[:, places]
        case _:
            return X.iloc[:, places]


def refuse_other_order(own: Any, names: Any, name: str, what: str = "rows") -> None:
    """Refuse the argument `name`, which is taken by position, if its `own` names say that this is wrong.

    `names` are those of the rows of X, or of its columns.
    """
    if own is None or names is None or len(own) != len(names) or _same(own, names):
        return
    own, names = _listed(own), _listed(names)
    places = places_of(own, names)
    if -1 in places and (_only_counts(own) or _only_counts(names)):
        return
    for i, place in enumerate(places):
        if place >= 0 and not _same(own[i : i + 1], names[i : i + 1]):
            axis = "index" if what == "rows" else "columns"
            raise ValueError(
                f"{name} has the labels of the {what} of X in another order: {own[i]!r} stands where X has "
                f"{names[i]!r}. Pass {name}.loc[X.{axis}] to go by label, or {name}.to_numpy() by position"
            )


def _listed(names: Any) -> list[Any]:
    return names.tolist() if hasattr(names, "tolist") else list(names)  # an Index is slow to iterate


def _same(names: Any, others: Any) -> bool:
    if hasattr(names, "equals") and hasattr(others, "equals"):
        return bool(names.equals(others))
    names, others = _listed(names), _listed(others)
    try:
        return names == others or list(map(repr, names)) == list(map(repr, others))  # NaN equals nothing
    except TypeError:  # pandas.NA
        return False


def _only_counts(names: list[Any]) -> bool:
    return all(type(name) is int and name == i for i, name in enumerate(names))


def places_of(present: Any, wanted: Any) -> list[int]:
    """Where each wanted name is present, or -1. A file keeps an Interval, a Period and the like as text."""
    places = {name: place for place, name in enumerate(present)}
    found = [places.get(name, -1) for name in wanted]
    if -1 not in found:
        return found
    texts = {_as_text(name): place for place, name in enumerate(present)}
    return [texts.get(_as_text(name), -1) if at < 0 else at for name, at in zip(wanted, found, strict=True)]


def _as_text(name: Any) -> Any:
    if isinstance(name, tuple):
        return tuple(map(_as_text, name))
    return name if isinstance(name, numbers.Real) and name == name else str(name)


def _refuse_repeats(present: Any, wanted: Any, places: list[int], fault: str) -> None:
    counts, uses = Counter(present), Counter(places)
    for name, place in zip(wanted, places, strict=True):
        if counts[present[place]] > 1 or uses[place] > 1:
            raise ValueError(
                f"{fault}, since names repeat, such as {name!r}; pass an array to go by position"
            )


def _with_vectors_whole(columns: tuple[Any, ...], present: tuple[Any, ...]) -> list[Any]:
    """The `columns`, with each run of `vector_names` as the present column that it came from."""
    sources, whole = {str(column): column for column in present}, []
    for column in columns:
        part = re.fullmatch(r"(.*)\[(\d+)\]", str(column), re.DOTALL)
        if part is None or column in sources or part[1] not in sources:
            whole.append(column)
        elif part[2] == "0":
            whole.append(sources[part[1]])
    return whole


def _some(names: Any) -> str:
    return f"[{', '.join(map(repr, names[:LISTED_NAMES]))}{', ...' * (len(names) > LISTED_NAMES)}]"

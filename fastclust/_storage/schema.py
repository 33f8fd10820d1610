"""What a file of each kind holds. Both saving and loading check the values, so what is saved also loads."""

from __future__ import annotations

import json
import os
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.checks import check_choice
from .archive import Archive, File, as_binary, write_archive
from .names import from_json, to_json

VERSION = 2
FINITE = (-np.finfo(float).max, np.finfo(float).max)
NOT_NEGATIVE = (0, np.inf)  # a cost may overflow


@dataclass(frozen=True)
class Field:
    """An array, or with no axes a Python number or text."""

    dtype: Any
    axes: str = ""  # a letter for each, which stands for one length throughout the file; "*" for any length
    within: tuple[float, float] | None = None  # which rules out NaN too
    choices: tuple[str, ...] = ()
    optional: bool = False  # None is written as an empty array, so that a lost field cannot pass for it
    since: int = 1  # an older file gives the `default`
    default: Any = None

    def encode(self, value: Any) -> np.ndarray:
        return np.empty(0, self.dtype) if value is None else np.asarray(value, self.dtype)

    def decode(self, name: str, values: np.ndarray, lengths: dict[str, int]) -> Any:
        if self.optional and values.shape == (0,):
            return None
        fits = values.dtype.kind == np.dtype(self.dtype).kind and np.can_cast(values.dtype, self.dtype)
        if values.ndim != len(self.axes) or not fits:
            raise ValueError(f"its {name!r} has dtype {values.dtype} and shape {values.shape}")
        self.check_lengths(name, values.shape, lengths)
        if self.within and not ((self.within[0] <= values) & (values <= self.within[1])).all():
            raise ValueError(f"its {name!r} has values from {values.min()} to {values.max()}")
        if self.choices:
            check_choice(name, values.item(), self.choices)
        return values.astype(self.dtype, order="C") if self.axes else values.item()

    def check_lengths(self, name: str, shape: tuple[int, ...], lengths: dict[str, int]) -> None:
        for axis, length in zip(self.axes, shape, strict=True):
            if axis != "*" and (length == 0 or lengths.setdefault(axis, length) != length):
                raise ValueError(f"its {name!r} has shape {shape}, which does not fit the other arrays")


@dataclass(frozen=True)
class Names(Field):
    """None, or a tuple along one axis of names, which may be tuples themselves."""

    dtype: Any = np.uint8

    def encode(self, value: Any) -> np.ndarray:
        return np.frombuffer(json.dumps(to_json(value)).encode(), np.uint8)

    def decode(self, name: str, values: np.ndarray, lengths: dict[str, int]) -> Any:
        names = from_json(json.loads(Field(np.uint8, "*").decode(name, values, lengths).tobytes()))
        if isinstance(names, tuple):
            self.check_lengths(name, (len(names),), lengths)
        elif names is not None:
            raise ValueError(f"its {name!r} is not a list")
        return names


@dataclass(frozen=True)
class Parameters(Names):
    """A metric's numbers and arrays, as a list of pairs of a name and a value."""

    axes: str = "*"

    def encode(self, value: Any) -> np.ndarray:
        return super().encode([(name, np.asarray(one).tolist()) for name, one in value.items()])

    def decode(self, name: str, values: np.ndarray, lengths: dict[str, int]) -> Any:
        pairs = super().decode(name, values, lengths)
        return {key: np.array(one, np.float64) if isinstance(one, tuple) else one for key, one in pairs}


FIT = {
    "labels": Field(np.int32, "n", optional=True),
    "cost": Field(np.float64, "", NOT_NEGATIVE),
    "sizes": Field(np.int64, "k", NOT_NEGATIVE),
    "columns": Names(axes="d"),
}
# The names are those of the arguments of each kind's class.
KINDS: dict[str, dict[str, Field]] = {
    "kmeans": {
        "centers": Field(np.float64, "kd", FINITE),
        **FIT,
        "n_iter": Field(np.int64, "", NOT_NEGATIVE),
        "converged": Field(np.bool_),
        "history": Field(np.float64, "*", NOT_NEGATIVE),
        "restart_costs": Field(np.float64, "*", NOT_NEGATIVE),
        "metric": Field(np.str_, choices=("sqeuclidean", "euclidean", "manhattan", "cosine")),
        "scales": Field(np.float64, "d", (0, FINITE[1]), optional=True, since=2),
        "origin": Field(np.float64, "d", FINITE, optional=True, since=2),
        "missing": Field(np.str_, choices=("raise", "pairwise"), since=2, default="raise"),
        "dominant_column": Field(np.int64, "", NOT_NEGATIVE, optional=True, since=2),
    },
    "kmedoids": {  # its class checks the metric
        "medoids": Field(np.int64, "k", NOT_NEGATIVE),
        **FIT,
        "centers": Field(np.float64, "kd", optional=True),
        "metric": Field(np.str_),
        "params": Parameters(),
        "missing": Field(np.str_),
        "scales": Field(np.float64, "d", NOT_NEGATIVE, optional=True),
        "categories": Names(axes="d"),
    },
    "dendrogram": {  # its class checks the values
        "matrix": Field(np.float64, "**"),
        "names": Names(axes="n"),
        "weights": Field(np.float64, "n", optional=True, since=2),
        "core_distances": Field(np.float64, "n", optional=True, since=2),
    },
}


def save(file: File, kind: str, values: dict[str, Any]) -> None:
    """Write those of the `values` that a file of this kind holds."""
    arrays = {name: field.encode(values[name]) for name, field in KINDS[kind].items()}
    try:
        _decoded(kind, VERSION, arrays.__getitem__)
    except ValueError as error:
        raise ValueError(f"the fit cannot be saved, since {error}") from error
    write_archive(file, {"format": "fastclust", "version": np.int64(VERSION), "kind": kind, **arrays})


def restore(file: File, classes: dict[str, Any]) -> Any:
    """An object of the class that the kind of the file names."""
    with nullcontext(as_binary(file)) if hasattr(file, "read") else open(os.fspath(file), "rb") as stream:
        path = getattr(stream, "name", None)
        name = repr(os.fsdecode(path)) if isinstance(path, (str, bytes)) else "the file"
        fault = "cut short, damaged or not saved by fastclust"
        try:
            archive = Archive(stream)
            Field(np.str_, choices=("fastclust",)).decode("format", archive.read("format"), {})
            fault = "damaged"
            version = Field(np.int64, "", (1, np.inf)).decode("version", archive.read("version"), {})
            if version <= VERSION:
                kind = Field(np.str_, choices=tuple(KINDS)).decode("kind", archive.read("kind"), {})
                return classes[kind](**_decoded(kind, version, archive.read))
        except MemoryError:
            raise
        except Exception as error:  # zipfile and NumPy raise a dozen kinds for damaged bytes
            raise ValueError(f"{name} is {fault}: {error}") from error
    raise ValueError(f"{name} has format version {version}, and needs a newer fastclust than this one")


def _decoded(kind: str, version: int, read: Any) -> dict[str, Any]:
    lengths: dict[str, int] = {}
    values = {
        name: field.decode(name, read(name), lengths) if field.since <= version else field.default
        for name, field in KINDS[kind].items()
    }
    if (values.get("dominant_column") or 0) >= lengths.get("d", 1):
        raise ValueError("its 'dominant_column' names no column")
    labels, sizes = values.get("labels"), values.get("sizes")
    if labels is not None and sizes is not None:
        if not 0 <= labels.min() <= labels.max() < len(sizes):
            raise ValueError("a label names no centre")
        if (np.bincount(labels, minlength=len(sizes)) != sizes).any():
            raise ValueError("its 'sizes' are not the counts of its 'labels'")
    return values

"""Fits and trees in versioned .npz files, without pickle. docs/file-format.md describes the format."""

from __future__ import annotations

import io
import os
from contextlib import suppress
from datetime import date, datetime
from typing import Any

import numpy as np

from ._core.checks import check_choice
from ._hierarchy.dendrogram import Dendrogram
from ._kmeans.problem.objective import OBJECTIVES
from ._kmeans.result import KMeansResult

VERSION = 1


def save_tree(tree: Dendrogram, path: str | os.PathLike[str]) -> None:
    _write(path, kind="dendrogram", matrix=tree.matrix, names=_encode_names(tree.names))


def save_fit(fit: KMeansResult, path: str | os.PathLike[str], labels: bool) -> None:
    kept = fit.labels if labels and fit.labels is not None else ()
    _write(
        path,
        kind="kmeans",
        centers=fit.centers,
        labels=np.asarray(kept, np.int32),
        cost=np.float64(fit.cost),
        sizes=fit.sizes,
        n_iter=np.int64(fit.n_iter),
        converged=np.bool_(fit.converged),
        history=fit.history,
        restart_costs=fit.restart_costs,
        metric=fit.metric,
        columns=_encode_names(fit.columns),
    )


def load(path: str | os.PathLike[str]) -> KMeansResult | Dendrogram:
    """Read a fit or a tree that its `save` method wrote. Nothing in the file is run.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    KMeansResult or Dendrogram

    Raises
    ------
    ValueError
        If the file is cut short, damaged, not from fastclust, or from a newer version of the format.

    Examples
    --------
    >>> import fastclust as fc
    >>> fc.kmeans([0, 1, 10, 11], 2).save("fit.npz")
    >>> fc.load("fit.npz").cost
    1.0
    """
    path = os.fspath(path)
    arrays = _read(path)
    if "format" not in arrays or arrays["format"].tolist() != "fastclust":
        raise ValueError(f"{path!r} was not saved by fastclust")
    try:
        version = _field(arrays, "version", np.int64, 0).item()
        if version == VERSION:
            kind = check_choice("kind", _field(arrays, "kind", np.str_, 0).item(), ("kmeans", "dendrogram"))
            return _fit(arrays) if kind == "kmeans" else _tree(arrays)
    except (ValueError, TypeError, RecursionError) as error:
        raise ValueError(f"{path!r} is damaged: {error}") from error
    raise ValueError(
        f"{path!r} has format version {version}, but this fastclust reads version {VERSION}; "
        "a newer file needs a newer fastclust"
    )


def _tree(arrays: dict[str, np.ndarray]) -> Dendrogram:
    return Dendrogram(_field(arrays, "matrix", np.float64, 2), _decode_names(arrays, "names"))


def _fit(arrays: dict[str, np.ndarray]) -> KMeansResult:
    centers, labels = _field(arrays, "centers", np.float64, 2), _field(arrays, "labels", np.int32, 1)
    sizes, columns = _field(arrays, "sizes", np.int64, 1), _decode_names(arrays, "columns")
    k, d = centers.shape
    if not (centers.size and np.isfinite(centers).all()):
        raise ValueError("its centers are empty or not finite")
    if len(sizes) != k or (columns is not None and len(columns) != d):
        raise ValueError("its sizes or columns do not fit its centers")
    if len(labels) and not 0 <= labels.min() <= labels.max() < k:
        raise ValueError("a label names no centre")
    return KMeansResult(
        centers=centers,
        labels=labels if len(labels) else None,
        cost=_field(arrays, "cost", np.float64, 0).item(),
        sizes=sizes,
        n_iter=_field(arrays, "n_iter", np.int64, 0).item(),
        converged=_field(arrays, "converged", np.bool_, 0).item(),
        history=_field(arrays, "history", np.float64, 1),
        restart_costs=_field(arrays, "restart_costs", np.float64, 1),
        metric=check_choice("metric", _field(arrays, "metric", np.str_, 0).item(), OBJECTIVES),
        columns=columns,
    )


def _field(arrays: dict[str, np.ndarray], name: str, dtype: Any, ndim: int) -> np.ndarray:
    if name not in arrays:
        raise ValueError(f"it has no {name!r}")
    values = arrays[name]
    if values.ndim != ndim or values.dtype.kind != np.dtype(dtype).kind:
        raise ValueError(f"its {name!r} has dtype {values.dtype} and shape {values.shape}")
    return values.astype(dtype, order="C", casting="safe", copy=False)


def _write(path: str | os.PathLike[str], **arrays: Any) -> None:
    """Readers see the old file or the whole new one, whatever happens meanwhile."""
    target = os.path.realpath(path)
    draft = os.path.join(os.path.dirname(target), f".fastclust-{os.urandom(8).hex()}.tmp")
    try:
        with open(draft, "xb") as file:
            with suppress(FileNotFoundError):
                os.chmod(draft, os.stat(target).st_mode)
            np.savez(file, format="fastclust", version=np.int64(VERSION), **arrays)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, target)
    except OSError as error:
        if error.filename != draft:
            raise
        raise OSError(error.errno, error.strerror, os.fspath(path)) from None
    finally:
        with suppress(OSError):
            os.unlink(draft)


def _read(path: str) -> dict[str, np.ndarray]:
    import zipfile

    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                # Reading a member whole has its checksum tested before NumPy believes its header.
                return {
                    name.removesuffix(".npy"): np.lib.format.read_array(io.BytesIO(archive.read(name)))
                    for name in archive.namelist()
                }
        except MemoryError:
            raise
        except Exception as error:  # zipfile and its decompressors raise a dozen kinds
            raise ValueError(f"{path!r} is cut short, damaged or not saved by fastclust: {error}") from error


def _encode_names(names: Any) -> np.ndarray:
    import json

    def plain(name: Any) -> Any:
        if name is None or isinstance(name, (str, int, float)):
            return name
        if isinstance(name, (tuple, list)):
            return [plain(part) for part in name]
        if isinstance(name, (np.integer, np.bool_, np.float32)) and not isinstance(name, np.timedelta64):
            return name.item()
        # pandas has dates that Python lacks: NaT, which is not equal to itself, and those with nanoseconds.
        if isinstance(name, date) and name == name and not getattr(name, "nanosecond", 0):
            return {"datetime" if isinstance(name, datetime) else "date": name.isoformat()}
        return str(name)

    return np.frombuffer(json.dumps(plain(names)).encode(), np.uint8)


def _decode_names(arrays: dict[str, np.ndarray], field: str) -> tuple[Any, ...] | None:
    import json

    def restored(name: Any) -> Any:
        if isinstance(name, dict):
            if "date" in name:
                return date.fromisoformat(name["date"])
            return datetime.fromisoformat(name.get("datetime", ""))
        return tuple(map(restored, name)) if isinstance(name, list) else name

    names = json.loads(_field(arrays, field, np.uint8, 1).tobytes())
    if names is not None and not isinstance(names, list):
        raise ValueError(f"its {field!r} is not a list")
    return restored(names)

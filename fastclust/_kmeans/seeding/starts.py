"""The arguments that say where a run starts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from ..._core.checks import check_int, counted
from ..._core.progress import Report, silent
from ..._core.resources import require_memory
from ..lloyd.data import Data, LocalData
from ..problem.memory import run_bytes
from .kmeanspp import seed_rows
from .sampling import sample_or_all

if TYPE_CHECKING:
    from numpy.random import Generator

Seed: TypeAlias = "int | Generator | None"
INITS = ("k-means++", "random")
SAMPLE_ROWS_A_CENTER = 100


def make_rng(seed: Seed) -> Generator:
    if seed is None or isinstance(seed, np.random.Generator):
        return np.random.default_rng(seed)
    return np.random.default_rng(check_int("seed", seed, 0))


def check_k(k: Any, data: Data, name: str = "k", searching: bool = False) -> int:
    k = check_int(name, k, 1)
    if k > data.n:
        raise ValueError(f"k is {k}, but X has only {counted(data.n, 'row')}")
    size = run_bytes(data.n if isinstance(data, LocalData) else 0, data.d, k, data.units, searching)
    advice = (
        "lower k, drop columns, or pass fewer rows or a Dask array" + ", or use algorithm='lloyd'" * searching
    )
    require_memory(size, f"k={k} on {data.n:,} rows x {counted(data.d, 'column')}", advice)
    return k


def start_centers(data: Data, k: int, init: str, rng: Generator, report: Report = silent) -> np.ndarray:
    # On Dask a pass over the blocks for every few centres would be too many.
    size = data.n if isinstance(data, LocalData) else max(SAMPLE_ROWS_A_CENTER * k, 10_000)
    return seed_rows(sample_or_all(data, k, size, rng), k, init, rng, data.pool, report)

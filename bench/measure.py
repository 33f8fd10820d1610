"""Timing of one contender in a process of its own.

Importing a peer can take longer than timing it. So each library has one idle process that has imported it and
nothing else, and each measurement is a fork of that.
"""

from __future__ import annotations

import math
import pickle
import re
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np

from .cases import BASELINE, Case, Peer

ROUNDS = 3
# A call that takes longer is timed once, or once for each seed. A quicker one is repeated to fill a round.
LONG_SECONDS = 3.0
SHORTEST_ROUND_SECONDS = 0.02


@dataclass(frozen=True)
class Entry:
    """Where to find one contender of one case. Cases hold lambdas, so they cannot travel themselves."""

    module: str
    test: str
    case_number: int
    contender_number: int

    @property
    def case(self) -> Case:
        return getattr(import_module(self.module), self.test).cases[self.case_number]

    @property
    def contender(self) -> Peer:
        return self.case.contenders()[self.contender_number]


@dataclass(frozen=True)
class Measurement:
    rounds: list[float]  # seconds for one call
    seconds: float
    score: np.ndarray
    memory: int | None  # bytes at the peak, above those held before the call
    blas: list[str]


class Stage:
    """The idle processes, and a folder that holds the data of the current case."""

    def __init__(self, folder: Path, baseline: Path | None) -> None:
        self.folder, self._baseline = folder, baseline
        self._hosts: dict[str, ProcessPoolExecutor] = {}

    def set_data(self, data: Any, warm_up_data: Any) -> None:
        # Arrays go to files of their own, so that NumPy allocates them as it would a user's.
        buffers: list[pickle.PickleBuffer] = []
        outline = pickle.dumps((data, warm_up_data), 5, buffer_callback=buffers.append)
        (self.folder / "outline").write_bytes(pickle.dumps((outline, len(buffers))))
        for number, buffer in enumerate(buffers):
            (self.folder / str(number)).write_bytes(buffer.raw())

    def measure(self, entry: Entry) -> Measurement:
        earlier = entry.contender.name == BASELINE
        host = BASELINE if earlier else entry.contender.module
        if host not in self._hosts:
            self._hosts[host] = ProcessPoolExecutor(1, get_context("spawn"))
            if earlier:
                self._hosts[host].submit(_import_from, self._baseline).result()
        return self._hosts[host].submit(_measure_in_fork, entry, self.folder).result()

    def close(self) -> None:
        for host in self._hosts.values():
            host.shutdown()


def child_environment(threads: int) -> dict[str, str]:
    """The same number of threads for every library, and the best BLAS kernel for the peers."""
    from fastclust._kernels.core.cpu import supported_variants

    pools = ("OMP", "OPENBLAS", "MKL", "RAYON", "NUMBA")
    environment = {f"{pool}_NUM_THREADS": str(threads) for pool in pools}
    environment["DASK_NUM_WORKERS"] = str(threads)
    # The old OpenBLAS in some wheels takes a newer CPU for one with SSE only.
    for variant, kernel in (("avx2", "Haswell"), ("avx512", "SkylakeX")):
        if variant in supported_variants():
            environment["OPENBLAS_CORETYPE"] = kernel
    return environment


def _import_from(folder: Path) -> None:
    sys.path.insert(0, str(folder))
    if not Path(import_module("fastclust").__file__).is_relative_to(folder):
        raise ImportError(f"{folder} holds no fastclust; fill it with `pip install --no-deps --target`")


def _measure_in_fork(entry: Entry, folder: Path) -> Measurement:
    import_module(entry.contender.module)
    with ProcessPoolExecutor(1, get_context("fork")) as child:
        return child.submit(_measure, entry, folder).result()


def _measure(entry: Entry, folder: Path) -> Measurement:
    case, contender = entry.case, entry.contender
    outline, count = pickle.loads((folder / "outline").read_bytes())
    buffers = [np.fromfile(folder / str(number), np.uint8) for number in range(count)]
    data, warm_up_data = map(_arguments, pickle.loads(outline, buffers=buffers))
    options = [{"seed": seed} for seed in range(case.seeds)] or [{}] * ROUNDS

    _bind(contender, warm_up_data)(**options[0])
    call = _bind(contender, data)
    held = _reset_peak()
    rounds, scores, memory = [], [], None
    for option in options:
        seconds, result = _time(partial(call, **option))
        if not rounds and held is not None:
            memory = _status("VmHWM") - held
        if not rounds or case.seeds:
            scores.append(np.asarray(case.score(result, *data), np.float64))
        del result
        rounds.append(seconds / contender.share)
        if rounds[0] > LONG_SECONDS and not case.seeds:
            break
    seconds = float(np.median(rounds)) if case.seeds else min(rounds)
    return Measurement(rounds, seconds, np.median(scores, axis=0), memory, _blas_kernels())


def _arguments(data: Any) -> tuple[Any, ...]:
    return data if type(data) is tuple else (data,)


def _bind(contender: Peer, data: tuple[Any, ...]) -> partial[Any]:
    module = import_module(contender.module)
    if contender.prepare:
        data = _arguments(contender.prepare(module, *data))
    return partial(contender.call, module, *data)


def _time(call: partial[Any]) -> tuple[float, Any]:
    start = time.perf_counter()
    result = call()
    seconds = time.perf_counter() - start
    if seconds < SHORTEST_ROUND_SECONDS:
        repeats = math.ceil(SHORTEST_ROUND_SECONDS / seconds)
        start = time.perf_counter()
        for _ in range(repeats):
            del result  # or the peak would hold two
            result = call()
        seconds = (time.perf_counter() - start) / repeats
    return seconds, result


def _reset_peak() -> int | None:
    """Forget the peak so far, and return the bytes held now. Only Linux can."""
    if sys.platform != "linux":
        return None
    Path("/proc/self/clear_refs").write_text("5")
    return _status("VmHWM")


def _status(field: str) -> int:
    return 1024 * int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def _blas_kernels() -> list[str]:
    if not find_spec("threadpoolctl"):
        return []
    pools = [pool for pool in import_module("threadpoolctl").threadpool_info() if pool["user_api"] == "blas"]
    return [f"{pool['internal_api']} {pool['version']} ({pool.get('architecture')})" for pool in pools]

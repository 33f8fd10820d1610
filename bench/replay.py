"""An estimate of a call's time on more cores than this machine has.

The call runs on one thread, with its work cut as for `cores`, and the time of each task is recorded. Then the
tasks are scheduled as the dispatcher would, at its measured costs. Only compiled steps count as parallel: all
other time counts as under the GIL, even where NumPy releases it. Memory bandwidth is not modelled.
"""

from __future__ import annotations

import heapq
import math
import sys
import threading
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from time import perf_counter
from timeit import repeat
from typing import Any
from unittest.mock import patch

import numpy as np

from fastclust._core import threads
from fastclust._kernels.core.dispatcher import Dispatcher, PythonStep, Step, Tasks

SPIN_SECONDS = 100e-6  # as in the dispatcher


@dataclass(frozen=True)
class Costs:
    """Seconds that the dispatcher takes on two threads."""

    task: float  # to hand out one
    step: float  # to announce one and learn that it is over
    wake: float
    thread: float  # to start one and, later, to join it


@dataclass(frozen=True)
class RecordedStep:
    site: str  # the line that asked for it
    before: float  # seconds on the calling thread since the last step
    serial: float  # seconds of its tasks under the GIL
    tasks: np.ndarray  # seconds of each task without the GIL
    threads: int
    new_threads: int

    @property
    def seconds(self) -> float:
        return self.before + self.serial + self.tasks.sum()

    def on(self, cores: int) -> RecordedStep:
        """The same tasks on no more threads than `cores`."""
        threads, old = min(self.threads, cores), min(self.threads - self.new_threads, cores)
        return replace(self, threads=threads, new_threads=threads - old)


@cache
def measured_costs() -> Costs:
    def on_two_threads(tasks: int) -> float:
        with threads.ThreadPool(2) as pool:
            nothing = Tasks(Step(), tasks, 1)
            return min(repeat(lambda: pool._run(Step(), nothing, 1e9, None), number=50, repeat=5)) / 50

    def start_and_join() -> None:
        with threads.ThreadPool(2) as pool:
            pool.over(Step(), 2, 1e9)

    step = on_two_threads(64)
    thread = np.median(repeat(start_and_join, number=1, repeat=30))
    return Costs((on_two_threads(10_064) - step) / 10_000, step, _wake_seconds(), float(thread))


def _wake_seconds(rounds: int = 200) -> float:
    barrier = threading.Barrier(2)
    other = threading.Thread(target=lambda: [barrier.wait() for _ in range(rounds)])
    other.start()
    start = perf_counter()
    for _ in range(rounds):
        barrier.wait()
    other.join()
    return (perf_counter() - start) / rounds


class Recorder:
    """Stands in for `ThreadPool._run`. The time of its own bookkeeping is left out."""

    def __init__(self) -> None:
        self.steps: list[RecordedStep] = []
        self._alone = Dispatcher(1, spin=False)
        self._started: dict[threads.ThreadPool, int] = {}
        # For each step inside a shared task: its start, its length, and that of its bookkeeping.
        self._nested: list[tuple[float, float, float]] | None = None
        self.mark = perf_counter()

    def run(self, pool: threads.ThreadPool, step: Step, tasks: Tasks, ns: float, report: Any) -> None:
        nested, in_python = self._nested, isinstance(step, PythonStep)
        width = 1 if nested is not None else pool._threads_for(tasks.count, ns)
        if in_python and width == 1:
            self._alone.run_alone(tasks, report)
            return
        asked, seconds = perf_counter(), np.zeros(tasks.count)
        inner = self._nested = [] if in_python else nested
        start = perf_counter()
        self._alone.run_alone(tasks, report, seconds)
        end, total = perf_counter(), seconds.sum()
        self._nested = nested
        if nested is not None:
            nested.append((start, total, perf_counter() - end + start - asked))
            return
        free, serial = seconds, 0.0
        if in_python:
            starts, lengths, bookkeeping = np.reshape(inner, (-1, 3)).T
            owners = np.searchsorted(start + seconds.cumsum(), starts + lengths / 2)
            free = np.bincount(owners.clip(max=tasks.count - 1), lengths, tasks.count)
            serial = total - free.sum() - bookkeeping.sum()
        started = self._started.get(pool, 1)
        self._started[pool] = max(started, width)
        new_threads = max(width - started, 0)
        self.steps.append(RecordedStep(_call_site(), asked - self.mark, serial, free, width, new_threads))
        self.mark = perf_counter() - (end - start - total)


def _call_site() -> str:
    frame = sys._getframe()
    while frame.f_code.co_filename in (__file__, threads.__file__):
        frame = frame.f_back
    return f"{Path(frame.f_code.co_filename).name}:{frame.f_lineno}"


def record(call: Callable[..., Any], cores: int) -> list[RecordedStep]:
    """The steps of `call(threads=cores)`."""
    recorder = Recorder()
    with patch.object(threads.ThreadPool, "_run", lambda *arguments: recorder.run(*arguments)):
        call(threads=cores)
    return [*recorder.steps, RecordedStep("the end", perf_counter() - recorder.mark, 0, np.zeros(0), 1, 0)]


def scheduled(step: RecordedStep, costs: Costs) -> float:
    """The seconds of a step's tasks when each goes to the first thread that is free."""
    if step.threads == 1:
        return step.tasks.sum()
    wake = costs.wake if step.before > SPIN_SECONDS else 0
    old = step.threads - step.new_threads
    free_at = [step.new_threads * costs.thread]  # the calling thread starts the new ones first
    free_at += [wake * math.floor(math.log2(number + 1)) for number in range(1, old)]
    free_at += [costs.thread * (number + 1) for number in range(step.new_threads)]
    heapq.heapify(free_at)
    handed, end = 0.0, step.new_threads * costs.thread
    for seconds in step.tasks:
        handed = max(handed, free_at[0]) + costs.task  # one counter serves all threads
        heapq.heapreplace(free_at, handed + seconds)
        end = max(end, handed + seconds)
    return end + costs.step * math.log2(step.threads)


def replayed(steps: list[RecordedStep]) -> Counter[str]:
    """The estimated seconds, by where they go."""
    costs, seconds = measured_costs(), Counter[str]()
    for step in steps:
        seconds[f"serial, before {step.site}"] += step.before
        seconds[f"under the GIL in {step.site}"] += step.serial
        seconds[f"step {step.site}"] += scheduled(step, costs)
    return seconds


def explain(call: Callable[..., Any], cores: int = 16, lines: int = 12) -> None:
    """Print the estimated speed-up of `call(threads=cores)`, and what holds it back."""
    steps = record(call, cores)
    work, counts = Counter[str](), Counter[str]()
    for step in steps:
        work[f"step {step.site}"] += step.tasks.sum()
        counts[f"step {step.site}"] += 1
    alone, seconds = sum(step.seconds for step in steps), replayed(steps)
    print(f"{alone:.3f} s on one core, {seconds.total():.3f} s on {cores}: {alone / seconds.total():.1f}x")
    for place, spent in seconds.most_common(lines):
        detail = f" ({counts[place]} times, {work[place] / spent:.1f}x)" if work[place] else ""
        print(f"{1e3 * spent:9.1f} ms  {place}{detail}")

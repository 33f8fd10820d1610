"""The threads of one public call.

Threads live no longer than the call, so nothing is left to hang after a fork. Work is cut by the shape of the
data and its results are combined in order, so the number of threads never changes a result.
"""

from __future__ import annotations

import math
import os
from collections.abc import Callable, Sequence
from functools import cached_property
from threading import Thread
from typing import Any, TypeVar, overload

import numpy as np

from .._kernels.core.dispatcher import Dispatcher, PythonStep, Step, Tasks
from .checks import check_int
from .progress import Report
from .resources import address_space_left, usable_cpus

Item = TypeVar("Item")
Result = TypeVar("Result")

# Ctrl-C is seen only between tasks.
LONGEST_TASK_NS = 30e6
# A compiled task costs a fraction of a microsecond to hand out. Eight for each of 64 threads even out.
SHORTEST_COMPILED_TASK_NS = 25e3
COMPILED_TASKS = 512
# Handing the GIL to another thread takes longer than a step of this share of the shortest task.
BRIEF_SHARE = 0.25
# A task in Python waits for the GIL, so those are longer and fewer.
SHORTEST_TASK_NS = 150e3
PYTHON_TASKS = 32
# A call does this much work alone, since starting and ending a thread takes a quarter of it.
UNAIDED_NS = 1e6
# For a stack and more. If a new thread runs out of memory as it starts, `Thread.start` never returns.
THREAD_BYTES = 24e6


def task_length(n: int, item_ns: float, multiple: int = 1, worst_ns: float = 0, compiled: bool = True) -> int:
    """How many of `n` items, of about `item_ns` nanoseconds each, make a task: a multiple of `multiple`.

    `worst_ns` is what an item takes on the hardest values, if that is many times as long.
    """
    shortest, usual = (
        (SHORTEST_COMPILED_TASK_NS, COMPILED_TASKS) if compiled else (SHORTEST_TASK_NS, PYTHON_TASKS)
    )
    total_ns = n * item_ns
    if total_ns < 2 * shortest and n * worst_ns < LONGEST_TASK_NS:
        return (n // multiple + 1) * multiple
    tasks = max(min(total_ns // shortest, usual), max(total_ns, n * worst_ns / 4) // LONGEST_TASK_NS, 1)
    return max(-(-n // (int(tasks) * multiple)), 1) * multiple


def spans(n: int, item_ns: float, multiple: int = 1, worst_ns: float = 0) -> list[tuple[int, int]]:
    """The start and stop of each task, for a loop in Python."""
    length = task_length(n, item_ns, multiple, worst_ns, compiled=False)
    return [(start, min(start + length, n)) for start in range(0, max(n, 1), length)]


class ThreadPool:
    """The calling thread and up to `size - 1` more, started as the work grows. Use it in a `with` block.

    A task may use the pool too. Its steps then run on its own thread, and stop if the step around them fails.
    """

    def __init__(self, threads: int | None = None) -> None:
        if threads is not None:
            self.size = check_int("threads", threads, 1)
        self._threads: list[Thread] = []
        self._dispatcher = _IDLE
        self._shareable_ns = 0.0

    @cached_property
    def size(self) -> int:
        """Unless given, OMP_NUM_THREADS or else the CPUs allowed. Only calls that share out work look."""
        preset = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
        if preset.isdecimal() and int(preset) > 0:
            return int(preset)
        return usable_cpus()

    def __enter__(self) -> ThreadPool:
        return self

    def __exit__(self, *exception: object) -> None:
        dispatcher, self._dispatcher = self._dispatcher, _IDLE
        if dispatcher is not _IDLE:
            dispatcher.close()
        while self._threads:
            self._threads.pop().join()

    def expect(self, ns: float) -> None:
        """Learn of work that will follow, so that threads which it needs can start sooner."""
        self._shareable_ns += ns

    @overload
    def over(
        self,
        step: Step,
        n: int,
        item_ns: float,
        multiple: int = 1,
        worst_ns: float = 0,
        report: Report | None = None,
    ) -> np.ndarray: ...

    @overload
    def over(
        self,
        step: Callable[[int, int], Result],
        n: int,
        item_ns: float,
        multiple: int = 1,
        worst_ns: float = 0,
        report: Report | None = None,
    ) -> list[Result]: ...

    def over(
        self,
        step: Any,
        n: int,
        item_ns: float,
        multiple: int = 1,
        worst_ns: float = 0,
        report: Report | None = None,
    ) -> Any:
        """Run a step over `n` items, in tasks of `task_length`, and return the result of each task in order.

        A compiled step gives an array with a row for each task. A function is called as `step(start, stop)`.
        `report(items done, n)` is called on this thread. Of several errors, the first task's is raised.
        """
        if isinstance(step, Step):
            return self._finished(step, n, item_ns, multiple, worst_ns, report).table()
        return self._call(step, n, task_length(n, item_ns, multiple, worst_ns, False), n * item_ns, report)

    def total(
        self,
        step: Step,
        n: int,
        item_ns: float,
        multiple: int = 1,
        worst_ns: float = 0,
        report: Report | None = None,
    ) -> tuple[Any, ...]:
        """As `over`, but returns the sum of each result over the tasks."""
        return self._finished(step, n, item_ns, multiple, worst_ns, report).totals()

    def map(
        self,
        task: Callable[[Item], Result],
        items: Sequence[Item],
        total_ns: float | None = None,
        report: Report | None = None,
    ) -> list[Result]:
        """`[task(item) for item in items]`, side by side. All of them take about `total_ns`, or else long."""
        if not len(items):
            return []
        if total_ns is None:
            total_ns = len(items) * LONGEST_TASK_NS
        return self._call(lambda start, stop: task(items[start]), len(items), 1, total_ns, report)

    def _finished(
        self, step: Step, n: int, item_ns: float, multiple: int, worst_ns: float, report: Report | None
    ) -> Tasks:
        ns, brief_ns = n * item_ns, BRIEF_SHARE * SHORTEST_COMPILED_TASK_NS
        if 0 < ns < brief_ns and n * worst_ns < SHORTEST_TASK_NS and report is None:
            self._dispatcher.run_briefly(tasks := Tasks(step, n, n))
        else:
            self._run(step, tasks := Tasks(step, n, task_length(n, item_ns, multiple, worst_ns)), ns, report)
        return tasks

    def _call(
        self, function: Callable[[int, int], Result], n: int, length: int, ns: float, report: Report | None
    ) -> list[Result]:
        results: dict[int, Result] = {}

        def call(index: int, start: int, stop: int) -> None:
            results[index] = function(start, stop)

        step = PythonStep(call)
        self._run(step, Tasks(step, n, length), ns, report)
        return [results[index] for index in range(len(results))]

    def _run(self, step: Step, tasks: Tasks, ns: float, report: Report | None) -> None:
        threads = 1 if self._dispatcher.busy else self._threads_for(tasks.count, ns)
        if threads == 1:
            self._dispatcher.run_alone(tasks, report)
            return
        if self._dispatcher is _IDLE:
            self._dispatcher = Dispatcher(min(self.size, COMPILED_TASKS), spin=self.size <= usable_cpus())
        self._dispatcher.run(tasks, threads, self._start_threads, report)

    def _threads_for(self, tasks: int, ns: float) -> int:
        """With work w so far and a cost c for each thread, w / p + c p is least at p = sqrt(w / c)."""
        if tasks == 1:
            return 1
        self._shareable_ns += ns
        if self._shareable_ns < UNAIDED_NS:
            return 1
        return min(self.size, tasks, int(2 * math.sqrt(self._shareable_ns / max(UNAIDED_NS, 1))) or 1)

    def _start_threads(self, count: int) -> None:
        """Have `count` threads with the calling one, or as many as the system allows."""
        for number in range(len(self._threads) + 1, count):
            if address_space_left() < THREAD_BYTES:
                break
            thread = Thread(target=self._dispatcher.serve, args=(number,), name="fastclust", daemon=True)
            try:
                thread.start()
            except RuntimeError:
                break
            self._threads.append(thread)


# Has no threads and no state, so all pools share it until they need more.
_IDLE = Dispatcher(1, spin=False)
# For work that must stay on one thread.
SERIAL = ThreadPool(1)

"""The threads of one public call.

Threads live no longer than the call, so nothing is left to hang after a fork. Work is cut by the shape of the
data and its results are combined in order, so the number of threads never changes a result.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from queue import SimpleQueue
from threading import Thread
from typing import Any, Generic, TypeVar

from .._kernels.core.spin_wait import SpinWait
from .checks import check_int
from .resources import usable_cpus

Item = TypeVar("Item")
Result = TypeVar("Result")
Job = Callable[[], None]

# Handing out a step takes some 50 microseconds, and Ctrl-C is seen only between tasks.
SHORTEST_TASK_NS = 150e3
LONGEST_TASK_NS = 30e6
USUAL_TASKS = 32
# A call does this much work alone, since starting and ending a thread takes a quarter of a millisecond.
UNAIDED_NS = 1e6


def spans(n: int, row_ns: float, multiple: int = 1, worst_ns: float = 0) -> list[tuple[int, int]]:
    """Cut `n` rows, of about `row_ns` nanoseconds each, into tasks that start at multiples of `multiple`.

    `worst_ns` is what a row takes on the hardest values, if that is many times as long.
    """
    total_ns = n * row_ns
    if total_ns < 2 * SHORTEST_TASK_NS:
        return [(0, n)]
    tasks = max(
        min(total_ns // SHORTEST_TASK_NS, USUAL_TASKS), max(total_ns, n * worst_ns / 4) // LONGEST_TASK_NS
    )
    step = -(-n // (int(tasks) * multiple)) * multiple
    return [(start, min(start + step, n)) for start in range(0, n, step)]


class _Queue(Generic[Item]):
    """A queue whose readers stay awake for a moment before they block."""

    def __init__(self) -> None:
        self._items: SimpleQueue[Item] = SimpleQueue()
        self._spin = SpinWait()

    def put(self, item: Item) -> None:
        self._items.put(item)
        self._spin.ring()

    def get(self) -> Item:
        if self._items.empty():
            self._spin.wait()
        return self._items.get()


class ThreadPool:
    """The calling thread and up to `size - 1` more, started when first needed. Use it in a `with` block."""

    def __init__(self, threads: int | None = None) -> None:
        if threads is not None:
            self.size = check_int("threads", threads, 1)
        self._workers: list[Thread] = []
        self._jobs: _Queue[Job | None] | None = None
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
        if self._jobs is not None:
            self._jobs.put(None)
        while self._workers:
            self._workers.pop().join()

    def expect(self, ns: float) -> None:
        """Learn of work that will follow, so that threads which it needs can start sooner."""
        self._shareable_ns += ns

    def map(
        self, task: Callable[[Item], Result], items: Sequence[Item], total_ns: float = UNAIDED_NS
    ) -> list[Result]:
        """`[task(item) for item in items]`, side by side. Of several errors, the first item's is raised.

        `total_ns` is about how long all of them take.
        """
        self._shareable_ns += total_ns * (len(items) > 1)
        if len(items) <= 1 or self._shareable_ns < UNAIDED_NS or self.size == 1:
            return [task(item) for item in items]
        jobs = self._jobs = self._jobs or _Queue()
        helpers = self._hire(min(self.size, len(items)) - 1, jobs)
        results: list[Any] = [None] * len(items)
        errors: dict[int, BaseException] = {}
        waiting = iter(range(len(items)))
        finished: _Queue[None] = _Queue()

        def work() -> None:
            for index in waiting:
                try:
                    results[index] = task(items[index])
                except BaseException as error:
                    errors[index] = error
                    _discard(waiting)
            finished.put(None)

        try:
            for _ in range(helpers):
                jobs.put(work)
            work()
            for _ in range(helpers + 1):
                finished.get()
        finally:
            _discard(waiting)
        if errors:
            raise errors[min(errors)]
        return results

    def over(
        self,
        task: Callable[[int, int], Result],
        n: int,
        row_ns: float,
        multiple: int = 1,
        worst_ns: float = 0,
    ) -> list[Result]:
        """`task(start, stop)` for each of `spans(n, row_ns, multiple, worst_ns)`."""
        if n * row_ns < 2 * SHORTEST_TASK_NS:
            return [task(0, n)]
        return self.map(lambda span: task(*span), spans(n, row_ns, multiple, worst_ns), n * row_ns)

    def _hire(self, count: int, jobs: _Queue[Job | None]) -> int:
        """Have `count` workers, or as many as the system allows."""
        while len(self._workers) < count:
            worker = Thread(target=_serve, args=(jobs,), name="fastclust", daemon=True)
            try:
                worker.start()
            except RuntimeError:
                break
            self._workers.append(worker)
        return min(count, len(self._workers))


def _serve(jobs: _Queue[Job | None]) -> None:
    for job in iter(jobs.get, None):
        job()
        del job  # or its buffers would live until the next one
    jobs.put(None)  # for the next worker, even one whose start Ctrl-C cut short before it was listed


def _discard(items: Iterator[int]) -> None:
    for _ in items:
        pass


# For work that already runs inside a task.
SERIAL = ThreadPool(1)

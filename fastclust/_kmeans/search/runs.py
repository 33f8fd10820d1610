"""Several independent fits of the same rows: restarts, or those of `elbow`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from threading import Semaphore

from ..._core.progress import Report, portion, silent
from ..._core.resources import usable_cpus
from ..._core.threads import Item, Result
from ..lloyd.data import Data, LocalData

# Smaller runs, in rows times centres times columns, are mostly Python, and would only queue for the GIL.
LEAST_WORK = 1e5
MOST_UNSHARED_WORK = 2e7
# Larger ones can use a few threads each. They go side by side only if there are enough to fill the threads,
# and if the values that each may copy are few.
ENOUGH_RUNS = 16
MOST_VALUES = 1e7


def side_by_side(data: Data, k: int, runs: int) -> bool:
    work = data.n * k * (data.d + 8)
    many = runs >= min(2 * data.pool.size, ENOUGH_RUNS) and data.n * (data.d + 16) <= MOST_VALUES
    return isinstance(data, LocalData) and work > LEAST_WORK and (work < MOST_UNSHARED_WORK or many)


def each_run(
    run: Callable[[Item, Report], Result], items: Sequence[Item], data: Data, k: int, report: Report
) -> Iterator[Result]:
    """`run(item, report)` for each item in order, where a run fits up to `k` centres."""
    if side_by_side(data, k, len(items)):
        cpus = Semaphore(
            usable_cpus()
        )  # more runs at once would only queue for the GIL, and share the caches

        def in_turn(item: Item) -> Result:
            with cpus:
                return run(item, silent)

        yield from data.pool.map(in_turn, items, report=report)
    else:
        for done, item in enumerate(items):
            yield run(item, portion(report, done / len(items), (done + 1) / len(items)))

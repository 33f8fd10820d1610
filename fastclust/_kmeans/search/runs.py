"""Several independent fits of the same rows: restarts, or those of `elbow`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from ..._core.progress import Report, portion, silent
from ..._core.threads import Item, Result
from ..lloyd.data import Data, LocalData


def side_by_side(data: Data, k: int) -> bool:
    """Whether runs are too small to share out, and yet not mostly Python."""
    return isinstance(data, LocalData) and 1e5 < data.n * k * (data.d + 8) < 2e7


def each_run(
    run: Callable[[Item, Report], Result], items: Sequence[Item], data: Data, k: int, report: Report
) -> Iterator[Result]:
    """`run(item, report)` for each item in order, where a run fits up to `k` centres."""
    if side_by_side(data, k):
        yield from data.pool.map(lambda item: run(item, silent), items, report=report)
    else:
        for done, item in enumerate(items):
            yield run(item, portion(report, done / len(items), (done + 1) / len(items)))

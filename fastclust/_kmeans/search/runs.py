"""Several independent fits of the same rows: restarts, or those of `elbow`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

from ..._core.progress import Report, portion, silent
from ..._core.threads import Item, Result
from ..lloyd.data import Data, LocalData


def each_run(
    run: Callable[[Item, Report], Result], items: Sequence[Item], data: Data, k: int, report: Report
) -> Iterator[Result]:
    """`run(item, report)` for each item in order. Runs too small to share out go side by side."""
    if isinstance(data, LocalData) and 1e5 < data.n * k * (data.d + 8) < 2e7:  # smaller are mostly Python
        yield from data.pool.map(lambda item: run(item, silent), items, report=report)
    else:
        for done, item in enumerate(items):
            yield run(item, portion(report, done / len(items), (done + 1) / len(items)))

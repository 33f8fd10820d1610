"""Reports of how far a long call has come."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

Report = Callable[[int, int], object]
Progress = bool | Report


def silent(done: int, total: int) -> None:
    """The report of `progress=False`."""


def portion(report: Report, start: float, stop: float) -> Report:
    """A report for the stage that lies between these shares of the whole, which counts in thousandths."""
    if report is silent:
        return silent
    return lambda done, total: report(round(1000 * (start + (stop - start) * done / total)), 1000)


_SILENCE = nullcontext(silent)


def reporting(progress: Progress, title: str) -> AbstractContextManager[Report]:
    """Turn the `progress` argument into `report(done, total)`, to be called from the calling thread."""
    if progress is False:
        return _SILENCE
    if progress is True:
        return _bar(title)
    if not callable(progress):
        raise TypeError(f"progress must be True, False or a callable(done, total), not {progress!r}")
    return nullcontext(progress)


@contextmanager
def _bar(title: str) -> Iterator[Report]:
    from tqdm.auto import tqdm

    with tqdm(desc=title) as bar:

        def report(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield report

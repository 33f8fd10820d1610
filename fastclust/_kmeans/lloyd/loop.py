"""Lloyd's loop."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

from ..._core.checks import check_int, check_number
from ..._core.progress import Report, silent
from .partition import Partition

AnyPartition = TypeVar("AnyPartition", bound=Partition)

# Work is rows times centres times columns. The limits come from bench/test_kmeans_default.py.
SMALL_WORK = 2e6
LARGE_WORK = 1e10


class StopRule(NamedTuple):
    max_iter: int
    tol: float  # the share of the cost that an iteration must save; 0 goes on until no label changes
    stretch: float = 1  # above 1 for runs that only prepare another: see `Partition.next_centers`


def stop_rule(work: float, max_iter: int, tol: float | None) -> StopRule:
    """The rule for these arguments. Without a `tol`, iterations that are cheap go on for longer."""
    usual = 0 if work <= SMALL_WORK else 1e-6 if work <= LARGE_WORK else 1e-4
    return StopRule(check_int("max_iter", max_iter, 0), usual if tol is None else check_number("tol", tol))


@dataclass
class Run(Generic[AnyPartition]):
    partition: AnyPartition
    history: list[float]  # the cost at the start, and after each iteration
    converged: bool
    rough_updates: int = 0  # that came before the history, and have no exact cost

    @property
    def cost(self) -> float:
        return self.history[-1]


def lloyd(partition: AnyPartition, stop: StopRule, report: Report = silent) -> Run[AnyPartition]:
    """Alternate the two steps until `stop` is met. Neither step can raise the cost."""
    max_iter, tol, stretch = stop
    history = [partition.cost]
    converged, done = partition.cost == 0, 0
    while not converged and done < max_iter:
        # The first step is the longest, and would overshoot.
        partition.reassign(partition.next_centers(stretch if done else 1, rough=stretch > 1))
        stalled = tol > 0 and history[-1] - partition.cost <= tol * partition.cost
        converged = partition.settled or (stalled and not partition.has_empty)
        history.append(partition.cost)
        done += 1
        report(done, max_iter)
    return Run(partition, history, converged)

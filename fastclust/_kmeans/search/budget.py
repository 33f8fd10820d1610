"""How much work the default search may do.

Times here are estimates from the shape of the data, in nanoseconds on two cores, fitted to the cases of
bench/test_kmeans_default.py. No clock is read, and neither dtype, layout nor CPU counts, so a call repeats.
"""

from __future__ import annotations

import math

from ..._kernels.neighbors.box_tree import TREE_COLUMNS

# The share of the time of a plain single start that the search may spend on attempts that gain nothing.
SHARE = 0.5
LEAST_NS = 4e6
PLAIN_CALL_NS = 1e6
# Wider rows are mostly sparse, and the estimates only need to keep their ratio.
MOST_COLUMNS = 256
# Setting up a run takes as long as this many iterations.
SETUP_ITERATIONS = 4


class Budget:
    def __init__(self, all_rows: int, rows: int, d: int, k: int, first_iterations: int, plain: bool) -> None:
        """For a search on `rows` of `all_rows`, whose first rough run took `first_iterations`.

        `plain` says that the metric is the default, for which tiny data has a search of its own.
        """
        d = min(d, MOST_COLUMNS)
        if d <= TREE_COLUMNS:
            self._iteration_ns = 30e3 + rows + 40 * d * math.sqrt(rows * k)
        else:
            self._iteration_ns = 30e3 + rows * (6 + d / 4 + 0.012 * k * (d + 6))
        plain_seeding = all_rows * k * (22 + 0.9 * d)
        plain_iteration = all_rows * (8 + d / 2 + k * (0.7 + 0.015 * d))
        # A plain run goes on to the last few moves, and the more rows there are the longer those take.
        plain_iterations = first_iterations * min(max(math.sqrt(all_rows) / 14, 2), 10)
        self._allowed_ns = max(
            LEAST_NS * (not plain),
            SHARE * (PLAIN_CALL_NS + plain_seeding + plain_iterations * plain_iteration),
        )
        self._spent_ns = 0.0
        self.spend(first_iterations)

    def spend(self, *runs: int) -> None:
        """Count runs of Lloyd's loop, given by their iterations."""
        self._spent_ns += (sum(runs) + len(runs) * SETUP_ITERATIONS) * self._iteration_ns

    @property
    def used(self) -> float:
        """The share that is spent, which may be above 1."""
        return self._spent_ns / self._allowed_ns

"""How much work the default search may do.

Times here are estimates from the shape of the data, in nanoseconds on two cores, fitted to the cases of
bench/test_kmeans_default.py. No clock is read, and neither dtype, layout nor CPU counts, so a call repeats.
"""

from __future__ import annotations

import math

from ..._kernels.neighbors.box_tree import TREE_COLUMNS
from ..problem.points import Points

# The share of the time of one textbook run (k-means++, then Lloyd) that may go on failed attempts.
SHARE = 0.5
LEAST_NS = 4e6
# Wider rows are mostly sparse, and the estimates only need to keep their ratio.
MOST_COLUMNS = 256


def affordable_iterations(all_rows: int, sample: Points, k: int, first_iterations: int) -> float:
    """For a search on a `sample` of `all_rows`, whose first descent took `first_iterations`."""
    d = min(sample.d, MOST_COLUMNS)
    # A textbook run goes on to the last few moves, and the more rows there are the longer those take.
    iterations = first_iterations * min(max(math.sqrt(all_rows) / 14, 2), 10)
    textbook_row_ns = k * (22 + 0.9 * d) + iterations * (8 + d / 2 + k * (0.7 + 0.015 * d))
    allowed_ns = SHARE * all_rows * textbook_row_ns
    if sample.objective.name != "sqeuclidean":  # no random swaps will follow
        allowed_ns = max(allowed_ns, LEAST_NS)
    if d <= TREE_COLUMNS:
        return allowed_ns / (30e3 + sample.n + 40 * d * math.sqrt(sample.n * k))
    return allowed_ns / (30e3 + sample.n * (6 + d / 4 + 0.012 * k * (d + 6)))

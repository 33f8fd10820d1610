"""The order of leaves, among all that a tree allows, in which neighbours are closest in sum."""

from __future__ import annotations

import numpy as np

from .._core.progress import Report
from .._core.resources import require_memory
from .._core.threads import LONGEST_TASK_NS, SHORTEST_TASK_NS, ThreadPool
from .._kernels.dendrogram.optimal_ordering import BAND_ROWS, STRIP_ROWS, LeafPaths
from .._metrics import Space
from .layout import Layout

# Set by "optimal leaf order" in bench/test_dendrogram.py.
STEP_NS = 0.1  # one sum and one minimum in the tile
QUICK_MERGES = 100  # merges too quick to share among threads run this many to a call


def optimal_children(
    tree: Layout, space: Space, rows: np.ndarray | None, pool: ThreadPool, report: Report
) -> np.ndarray:
    """The children of each merge, swapped where that shortens the path through the leaves.

    `rows` has each leaf's row in `space`, unless that is its own number.
    """
    n = tree.n
    if n <= 2:
        return tree.children
    require_memory(8 * n * n, f"the optimal order of {n} leaves", "reorder a tree of k-means centres instead")
    # Threads share the leaves of the left child, so that is made the larger.
    sizes = tree.sizes[tree.children]
    tree = Layout(_flipped(tree.children, sizes[:, 0] < sizes[:, 1]), tree.sizes, tree.heights)
    square = _distances(space, tree.leaves.astype(np.int64) if rows is None else rows[tree.leaves], pool)
    paths = LeafPaths(square, tree.children, tree.sizes, tree.starts)
    _join_all(paths, tree, pool, report)
    flipped = np.empty(n - 1, np.uint8)
    paths.trace(flipped)
    return _flipped(tree.children, flipped)


def _flipped(children: np.ndarray, where: np.ndarray) -> np.ndarray:
    return np.where(where[:, None], children[:, ::-1], children)


def _distances(space: Space, leaves: np.ndarray, pool: ThreadPool) -> np.ndarray:
    """The lower triangle, scaled so that no path's length overflows."""
    n = len(leaves)
    # Rows a power of two apart would fight for the same cache sets.
    square = np.empty((n, (n + 1) | 8))

    def fill(start: int, stop: int) -> float:
        block = square[start:stop, :stop] = space.block(leaves[start:stop], leaves[:stop])
        return block.max()

    if max(pool.over(fill, n, n * (space.pair_ns + 2), STRIP_ROWS)) > np.finfo(float).max / n:
        for row in range(n):
            square[row, :row] /= 2 ** n.bit_length()
    return square


def _join_all(paths: LeafPaths, tree: Layout, pool: ThreadPool, report: Report) -> None:
    n = tree.n
    lefts, rights = tree.sizes[tree.children.T]
    # Each pair of ends of a child's paths meets each leaf of the other child, padded to a vector.
    ends = np.append(np.ones(n), 2 * lefts * rights)[tree.children.T]
    merge_ns = STEP_NS * (ends[0] * (rights + 8) + ends[1] * lefts)
    done = np.cumsum(1 + merge_ns.astype(np.int64)).tolist()
    shared = merge_ns > 2 * SHORTEST_TASK_NS
    shared[::-QUICK_MERGES] = True
    first = 0
    for merge in np.flatnonzero(shared).tolist():
        pool.over(paths.join(first, merge - 1), n, 0)
        first, rows, columns = merge + 1, int(lefts[merge]), int(rights[merge])
        row_ns = STEP_NS * (columns + 8) * (rows + columns) / 2
        # A task is a whole band, which shares its packing, unless that would hold up Ctrl-C.
        strips = min(3 * LONGEST_TASK_NS / row_ns, BAND_ROWS) // STRIP_ROWS
        pool.over(paths.join(merge, merge), rows, row_ns, max(int(strips), 1) * STRIP_ROWS)
        report(done[merge], done[-1])

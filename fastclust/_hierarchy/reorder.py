"""The order of leaves, among all that a tree allows, in which neighbours are closest in sum."""

from __future__ import annotations

from functools import partial

import numpy as np

from .._kernels.leaf_paths import LeafPaths
from .._memory import require_memory
from .._metrics import Space
from .._progress import Report
from .._threads import LONGEST_TASK_NS, Team
from .layout import Layout

# Set by "optimal leaf order" in bench/test_dendrogram.py.
STEP_NS = 0.1  # one sum and one minimum in the tile
SMALL_NODE = 48  # nodes up to this size are too quick for a call each
TASK_ROWS = 96  # rows that share the packing of one factor


def optimal_children(tree: Layout, space: Space, team: Team, report: Report) -> np.ndarray:
    """The children of each merge, swapped where that shortens the path through the leaves."""
    n = tree.n
    if space.n != n:
        raise ValueError(f"X describes {space.n} rows, but the tree has {n} leaves")
    if n <= 2:
        return tree.children
    require_memory(8 * n * n, f"the optimal order of {n} leaves", "reorder a tree of k-means centres instead")
    # Threads share the leaves of the left child, so that is made the larger.
    sizes = tree.sizes[tree.children]
    tree = Layout(_flipped(tree.children, sizes[:, 0] < sizes[:, 1]), tree.sizes, tree.heights)
    square = _distances(space, tree.leaves.astype(np.int64), team)
    paths = LeafPaths(square, tree.children, tree.sizes, tree.starts)
    _join_all(paths, tree, team, report)

    seam = tree.seams(slice(-1, None))[0]
    first = square[:seam, seam:n].min(axis=1).argmin()
    flipped = np.empty(n - 1, np.uint8)
    paths.trace(first, seam + square[first, seam:n].argmin(), flipped)
    return _flipped(tree.children, flipped)


def _flipped(children: np.ndarray, where: np.ndarray) -> np.ndarray:
    return np.where(where[:, None], children[:, ::-1], children)


def _distances(space: Space, leaves: np.ndarray, team: Team) -> np.ndarray:
    """The lower triangle, scaled so that no path's length overflows."""
    n = len(leaves)
    # Rows a power of two apart would fight for the same cache sets.
    square = np.empty((n, n | 8))

    def fill(start: int, stop: int) -> float:
        block = square[start:stop, :stop] = space.block(leaves[start:stop], leaves[:stop])
        return block.max()

    if max(team.over(fill, n, n * (space.pair_ns + 2), 6)) > np.finfo(float).max / n:
        for row in range(n):
            square[row, :row] /= 2 ** n.bit_length()
    np.fill_diagonal(square, 0)
    return square


def _join_all(paths: LeafPaths, tree: Layout, team: Team, report: Report) -> None:
    small = tree.sizes[tree.n :] <= SMALL_NODE
    paths.join(np.flatnonzero(small), 0, SMALL_NODE)
    large = np.flatnonzero(~small)
    children = tree.children[large]
    # Steps from one leaf on the left: each leaf on the right, from each exit and from each entrance.
    lefts, rights = tree.sizes[children].T
    row_ns = STEP_NS * (rights + 8) * (lefts + rights) / 2
    done = np.cumsum(np.append(1, lefts * rights)).tolist()
    report(done[0], done[-1])
    for i, (rows, ns) in enumerate(zip(lefts.tolist(), row_ns.tolist(), strict=True)):
        multiple = max(min(int(3 * LONGEST_TASK_NS / ns), TASK_ROWS) // 6, 1) * 6
        team.over(partial(paths.join, large[i : i + 1]), rows, ns, multiple)
        report(done[i + 1], done[-1])

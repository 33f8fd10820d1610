"""Flat clusters from a tree. Each cut undoes some merges, and with each of them all that rest on it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .._core.checks import check_int, check_number, counted
from .layout import Layout

# The automatic cut. A branch is sizeable if it holds this share of all rows, or of an average cluster's.
SHARE_OF_ROWS = 0.01
SHARE_OF_CLUSTER = 0.2
# A gap ends at the next sizeable merge, or else once this share of all merges has gone by.
MOST_STRAY_MERGES = 0.05
# Heights below this share of the highest sizeable merge look alike.
LEAST_HEIGHT = 0.002
# A gap with a smaller ratio of heights counts only among the top merges, and only if it leaves few strays.
CLEAR_RATIO = 1.4


class Cut(NamedTuple):
    undone: np.ndarray  # merges
    height: float  # of the line in a picture, or inf for none
    min_size: int

    def labels(self, tree: Layout) -> np.ndarray:
        """Each leaf's cluster, numbered by first leaf, or -1 in a cluster under `min_size`."""
        sizes = np.diff(np.sort(tree.seams(self.undone)), prepend=0, append=tree.n)
        branches = np.where(sizes < self.min_size, -1, np.arange(len(sizes))).astype(np.int32)
        return by_first_row(branches.repeat(sizes)[tree.starts[: tree.n]])


def by_first_row(members: np.ndarray) -> np.ndarray:
    """Labels from 0, in the order of the clusters' first rows. -1 stays."""
    n = len(members)
    firsts = np.full(members.max() + 2, n)
    np.minimum.at(firsts, members, np.arange(n))
    numbers = np.full(len(firsts), -1, np.int32)
    numbers[firsts[:-1].argsort()] = np.arange(len(firsts) - 1)
    return numbers[members]


def choose_cut(
    tree: Layout, k: Any = None, height: Any = None, min_size: Any = 1, max_size: Any = None
) -> Cut:
    """The cut that these arguments of `Dendrogram.cut` ask for."""
    min_size = check_int("min_size", min_size, 1)
    if height is None and max_size is None:
        if k is None:
            return _from_top(tree, _undone_for_clearest_gap(tree, min_size), min_size)
        return _from_top(tree, _undone_for_count(tree, check_int("k", k, 1), min_size), min_size)
    if k is not None:
        raise ValueError(f"give k or {'max_size' if height is None else 'height'}, not both")
    height = np.inf if height is None else check_number("height", height)
    max_size = tree.n if max_size is None else min(check_int("max_size", max_size, min_size), tree.n)
    return Cut(np.flatnonzero((tree.levels > height) | (tree.sizes[tree.n :] > max_size)), height, min_size)


def _from_top(tree: Layout, count: int, min_size: int) -> Cut:
    """Undo the highest merges. The line lies halfway between them and those that are kept."""
    kept, undone = np.split(tree.merge_order, [tree.n - 1 - count])
    height = tree.levels[kept[-1:]].max(initial=0) / 2 + tree.levels[undone[:1]].min(initial=np.inf) / 2
    return Cut(undone, height, min_size)


def _undone_for_clearest_gap(tree: Layout, min_size: int) -> int:
    """Cut just under the merge of two sizeable branches that stands highest over the next, by ratio.

    Even without clusters, the logarithms of the heights lie closer the farther down they are. So each gap is
    weighed by the root of the number of clusters above it.
    """
    n, from_top = tree.n, tree.merge_order[::-1]
    levels, branches = tree.levels[from_top], np.arange(2, n + 1)
    least = np.minimum(SHARE_OF_ROWS * n, SHARE_OF_CLUSTER * n / (branches - 1))
    least = np.maximum(least, max(min_size, 2 if n > 5 else 1))
    ranks = np.flatnonzero((np.minimum(*tree.sizes[tree.children.T])[from_top] >= least) & (levels > 0))
    if not len(ranks):
        return 0
    next_ranks = np.minimum(np.append(ranks[1:], n - 2), ranks + 1 + int(MOST_STRAY_MERGES * n))
    levels = np.minimum(levels, levels[ranks[0]]) / levels[ranks[0]]
    above, below = levels[ranks], levels[next_ranks]
    ratios = (above + LEAST_HEIGHT) / (below + LEAST_HEIGHT)
    # Tied merges count as the first of them, or rounded data would have its clearest gap at the bottom.
    weights = np.sqrt(np.minimum(2 + np.searchsorted(-above, -above), np.sqrt(n)))
    branches, clusters = branches[ranks], 2 + np.arange(len(ranks))
    is_simple = (branches <= 1.5 * np.sqrt(n)) & (branches <= 3 * clusters)
    # Rounded data has gaps as wide as its least distance, and equal rows have one down to 0.
    is_real = (below > 0) & (above - below > 1.01 * levels[levels > 0].min())
    counts = (is_simple | (is_real & (ratios >= CLEAR_RATIO))) & (branches <= (n + 1) / 2)
    scores = np.where(counts, weights * np.log(ratios), 0)
    return int(ranks[scores.argmax()]) + 1 if scores.any() else 0


def _undone_for_count(tree: Layout, k: int, min_size: int) -> int:
    if k > tree.n:
        raise ValueError(f"k is {k}, but the tree has only {counted(tree.n, 'leaf', 'leaves')}")
    if min_size == 1:
        return k - 1
    large = (tree.sizes >= min_size).astype(np.int8)
    gains = large[tree.children[:, 0]] + large[tree.children[:, 1]] - large[tree.n :]
    counts = np.cumsum(np.concatenate([large[-1:], gains[tree.merge_order[::-1]]]))
    if counts.max() < k:
        raise ValueError(
            f"k is {k}, but no cut gives more than {counted(counts.max(), 'cluster')} of min_size={min_size}"
        )
    return int(np.argmax(counts == k))

"""Flat clusters from a tree. Each cut undoes some number of merges from the top."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._core.checks import check_int, check_number
from .layout import Layout


def merges_to_undo(tree: Layout, k: Any, height: Any, min_size: Any) -> int:
    """How many merges the cut with these arguments undoes."""
    min_size = check_int("min_size", min_size, 1)
    if k is not None and height is not None:
        raise ValueError("give k or height, not both")
    if k is not None:
        return _undone_for_count(tree, check_int("k", k, 1), min_size)
    if height is not None:
        return int(np.count_nonzero(tree.levels > check_number("height", height)))
    jumps = np.diff(tree.levels[tree.merge_order])
    return len(jumps) - int(jumps.argmax()) if jumps.any() else 0


def _undone_for_count(tree: Layout, k: int, min_size: int) -> int:
    if k > tree.n:
        raise ValueError(f"k is {k}, but the tree has only {tree.n} leaves")
    if min_size == 1:
        return k - 1
    large = (tree.sizes >= min_size).astype(np.int8)
    gains = large[tree.children[:, 0]] + large[tree.children[:, 1]] - large[tree.n :]
    counts = np.cumsum(np.concatenate([large[-1:], gains[tree.merge_order[::-1]]]))
    if counts.max() < k:
        raise ValueError(
            f"k is {k}, but no cut gives more than {counts.max()} clusters of min_size={min_size}"
        )
    return int(np.argmax(counts == k))


def cut_height(tree: Layout, undone: int) -> float:
    """Halfway between the last merge that is kept and the first that is undone."""
    levels = np.concatenate([[0], tree.levels[tree.merge_order], [np.inf]])
    return levels[-undone - 2] / 2 + levels[-undone - 1] / 2


def cut_labels(tree: Layout, undone: int, min_size: int) -> np.ndarray:
    """Each leaf's cluster, numbered by first leaf, or -1 in a cluster under `min_size`."""
    is_bound = np.zeros(tree.n + 1, bool)
    is_bound[[0, -1]] = True
    is_bound[tree.seams(tree.merge_order[tree.n - 1 - undone :])] = True
    bounds = np.flatnonzero(is_bound)
    sizes = np.diff(bounds)
    firsts = np.minimum.reduceat(tree.leaves, bounds[:-1])
    leads = np.zeros(tree.n, bool)
    leads[firsts] = sizes >= min_size
    numbers = np.cumsum(leads, dtype=np.int32)[firsts] - 1
    numbers[sizes < min_size] = -1
    return np.repeat(numbers, sizes)[tree.starts[: tree.n]]

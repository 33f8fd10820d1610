"""A linkage matrix, checked, and laid out so that the leaves of each node are one run of places."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from .._kernels.layout import place_nodes, raise_to_children


class Layout:
    """Leaves are nodes 0 to n-1, and merge i makes node n+i. No array is shared with the matrix."""

    def __init__(self, children: np.ndarray, sizes: np.ndarray, heights: np.ndarray) -> None:
        self.n = len(children) + 1
        self.children = children  # (n-1, 2) nodes, left and right
        self.sizes = sizes  # of each node, in leaves
        self.heights = heights  # of each node; 0 at the leaves
        self.starts = np.empty_like(sizes)  # the place of each node's leftmost leaf
        place_nodes(children, sizes, self.starts)

    @cached_property
    def leaves(self) -> np.ndarray:
        """The leaf at each place."""
        leaves = np.empty(self.n, np.int32)
        leaves[self.starts[: self.n]] = np.arange(self.n, dtype=np.int32)
        return leaves

    @cached_property
    def levels(self) -> np.ndarray:
        """The height at which each merge is complete. It differs from its own only above an inversion."""
        levels = self.heights.copy()
        raise_to_children(self.children, levels)
        return levels[self.n :]

    @cached_property
    def merge_order(self) -> np.ndarray:
        """The merges by rising level, and so each after its children."""
        return np.argsort(self.levels, kind="stable")

    def seams(self, merges: np.ndarray | slice) -> np.ndarray:
        """The place where the right child of each of these merges starts."""
        return self.starts[self.children[merges, 1]]


def lay_out(matrix: np.ndarray) -> Layout:
    """The layout of a float64 array of four columns. Kernels trust it, so any fault is refused here."""
    n = len(matrix) + 1
    pairs, heights, counts = matrix[:, :2], matrix[:, 2], matrix[:, 3]
    exists = (pairs >= 0) & (pairs < np.arange(n, 2 * n - 1)[:, None]) & (pairs == np.floor(pairs))
    _require(exists, matrix, "joins a cluster that does not exist by then")
    _require((heights >= 0) & (heights < np.inf), matrix, "has a height that is negative, NaN or infinite")
    children = pairs.astype(np.int64, order="C")
    used = np.zeros(2 * n - 2, bool)
    used[children] = True
    if not used.all():
        first_use = np.zeros(2 * n - 2, bool)
        first_use[np.unique(children, return_index=True)[1]] = True
        _require(first_use.reshape(-1, 2), matrix, "joins a cluster that is already joined")
    sizes = np.concatenate([np.ones(n), counts])
    with np.errstate(all="ignore"):
        adds_up = counts == sizes[children[:, 0]] + sizes[children[:, 1]]
    _require(adds_up, matrix, "has a size that is not the sum of its two clusters' sizes")
    return Layout(children, sizes.astype(np.int64), np.concatenate([np.zeros(n), heights]))


def _require(holds: np.ndarray, matrix: np.ndarray, fault: str) -> None:
    if not holds.all():
        row = np.argwhere(~holds)[0, 0]
        raise ValueError(f"row {row} of the linkage matrix, {matrix[row].tolist()}, {fault}")

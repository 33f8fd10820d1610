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

    def require(holds: np.ndarray, fault: str) -> None:
        if not holds.all():
            row = holds.argmin()
            raise ValueError(f"row {row} of the linkage matrix, {matrix[row].tolist()}, {fault}")

    n = len(matrix) + 1
    children, sizes, heights = (
        np.empty((n - 1, 2), np.int64),
        np.ones(2 * n - 1, np.int64),
        np.zeros(2 * n - 1),
    )
    with np.errstate(invalid="ignore"):  # a value that is no integer fails a comparison below
        children[:, 0], children[:, 1], heights[n:], sizes[n:] = matrix.T
    made, used = np.arange(n, 2 * n - 1), np.zeros(2 * n - 2, bool)
    for nodes, given in zip(children.T, matrix.T, strict=False):
        require(
            (nodes == given) & (nodes >= 0) & (nodes < made), "joins a cluster that does not exist by then"
        )
    require((heights[n:] >= 0) & (heights[n:] < np.inf), "has a height that is negative, NaN or infinite")
    used[children] = True
    if not used.all():
        first_use = np.zeros(2 * n - 2, bool)
        first_use[np.unique(children, return_index=True)[1]] = True
        require(first_use[::2] & first_use[1::2], "joins a cluster that is already joined")
    parts = sizes[children]
    require(
        matrix[:, 3] == parts[:, 0] + parts[:, 1], "has a size that is not the sum of its clusters' sizes"
    )
    return Layout(children, sizes, heights)

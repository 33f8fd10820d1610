"""A linkage matrix, checked, and laid out so that the leaves of each node are one span of places."""

from __future__ import annotations

from functools import cached_property

import numpy as np

from .._kernels.dendrogram.traversal import place_nodes, raise_to_children, read_matrix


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

    def describes(self, matrix: np.ndarray) -> bool:
        """Whether the matrix still holds what this layout was made from."""
        columns = *self.children.T, self.heights[self.n :], self.sizes[self.n :]
        return np.shape(matrix) == (self.n - 1, 4) and all(map(np.array_equal, np.transpose(matrix), columns))

    def seams(self, merges: np.ndarray | slice) -> np.ndarray:
        """The place where the right child of each of these merges starts."""
        return self.starts[self.children[merges, 1]]


def lay_out(matrix: np.ndarray) -> Layout:
    """The layout of a float64 array of four columns, or ValueError if it is no linkage matrix."""
    n = len(matrix) + 1
    parts = np.empty((n - 1, 2), np.int64), np.empty(2 * n - 1, np.int64), np.empty(2 * n - 1)
    read_matrix(matrix, *parts)
    return Layout(*parts)

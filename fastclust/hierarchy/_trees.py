"""The calls that read a linkage matrix."""

from __future__ import annotations

from typing import Any

import numpy as np

from .._hierarchy.cut import choose_cut
from .._hierarchy.layout import Layout, lay_out
from ._inputs import as_tree, rows_or_distances

CORRELATED_AT_ONCE = 2**16


def leaves_list(Z: Any) -> np.ndarray:
    """The rows from left to right.

    Examples
    --------
    >>> leaves_list([[0, 1, 1, 2], [2, 3, 2, 3]]).tolist()
    [2, 0, 1]
    """
    return as_tree(Z).leaves()


def optimal_leaf_ordering(Z: Any, y: Any, metric: Any = "euclidean") -> np.ndarray:
    """`Z` with branches swapped so that the path through its leaves is the shortest possible.

    Examples
    --------
    >>> leaves_list(optimal_leaf_ordering([[0, 1, 1, 2], [2, 3, 2, 3]], [[0], [1], [3]])).tolist()
    [2, 1, 0]
    """
    children = as_tree(Z).reorder(*rows_or_distances(y, metric)).matrix[:, :2]
    Z = np.asarray(Z)
    mirrored = children[-1, 0] != Z[-1, 0]  # SciPy never swaps the two branches at the top
    return np.column_stack([children[:, ::-1] if mirrored else children, Z[:, 2:]])


def cophenet(Z: Any, Y: Any = None) -> Any:
    """The height at which each pair joins, condensed. With distances `Y`, first their correlation with these.

    Examples
    --------
    >>> correlation, heights = cophenet([[0, 1, 1, 2], [2, 3, 2, 3]], [1, 3, 2])
    >>> round(float(correlation), 3), heights.tolist()
    (0.866, [1.0, 2.0, 2.0])
    """
    heights = as_tree(Z).cophenetic()
    if np.isinf(np.asarray(Z)[:, 2]).any():
        heights[heights == np.finfo(float).max] = np.inf
    if Y is None:
        return heights
    Y = np.asarray(Y)
    if Y.shape != heights.shape:
        raise ValueError(
            f"Y must be the {len(heights)} condensed distances of the tree's rows, not {Y.shape}"
        )
    return _correlation(Y, heights), heights


def _correlation(first: np.ndarray, second: np.ndarray) -> np.float64:
    """Pearson's, a part at a time, since copies of both would double the memory."""
    means = first.mean(dtype=np.float64), second.mean()
    sums = np.zeros(3)
    for start in range(0, len(first), CORRELATED_AT_ONCE):
        part = slice(start, start + CORRELATED_AT_ONCE)
        x, y = first[part].astype(np.float64) - means[0], second[part] - means[1]
        sums += [np.einsum("i,i", *pair) for pair in ((x, y), (x, x), (y, y))]
    return sums[0] / np.sqrt(sums[1]) / np.sqrt(sums[2])


def cut_tree(Z: Any, n_clusters: Any = None, height: Any = None) -> np.ndarray:
    """Labels, with a column for each number of clusters or each height, or with neither for every cut.

    Merges below a height are kept, but not those at it.

    Examples
    --------
    >>> cut_tree([[0, 1, 1, 2], [2, 3, 2, 3]], n_clusters=[2, 3]).T.tolist()
    [[0, 0, 1], [0, 1, 2]]
    """
    if n_clusters is not None and height is not None:
        raise ValueError("give n_clusters or height, not both")
    tree = lay_out(as_tree(Z).matrix)
    tree.merge_order = _deepest_first_among_ties(tree)
    if height is not None:
        kept = np.searchsorted(tree.levels[tree.merge_order], np.ravel(height))
    elif n_clusters is not None:
        kept = tree.n - np.ceil(np.ravel(n_clusters)).clip(1, tree.n).astype(int)
    else:
        kept = np.arange(tree.n)
    labels = np.empty((len(kept), tree.n), np.int64)
    for column, merges in zip(labels, kept, strict=True):
        column[:] = choose_cut(tree, tree.n - merges).labels(tree)
    return labels.T


def _deepest_first_among_ties(tree: Layout) -> np.ndarray:
    """The merges by rising level, with ties as in SciPy's cuts: upward, then from left to right."""
    if np.diff(tree.levels[tree.merge_order]).all():
        return tree.merge_order
    ancestors = np.full(2 * tree.n - 1, 2 * tree.n - 2)
    ancestors[tree.children] = np.arange(tree.n, 2 * tree.n - 1)[:, None]
    ancestors = ancestors[tree.n :] - tree.n
    depths = np.append(np.ones(tree.n - 2, int), 0)
    while (further := depths[ancestors]).any():  # each round doubles the steps taken toward the root
        depths += further
        ancestors = ancestors[ancestors]
    return np.lexsort([tree.starts[tree.n :], -depths, tree.levels])

"""The result of agglomerative clustering."""

from __future__ import annotations

from copy import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.checks import check_choice, check_int, check_number, counted
from .._core.progress import Progress, reporting
from .._core.resources import require_memory
from .._core.threads import ThreadPool
from .._input.forms import as_numbers
from .._input.names import match_names, refuse_other_order, row_names
from .._kernels.dendrogram.traversal import CopheneticRows
from .._metrics import as_space, pool_for
from .._plot.tree import ORIENTATIONS, leaves_fit, plot_tree
from .._storage.archive import File
from .._storage.schema import save
from .cut import by_first_row, choose_cut
from .density import CondensedTree
from .layout import Layout, lay_out
from .newick import newick
from .outline import USUAL_TIPS, Outline
from .reorder import optimal_children
from .weights import tree_weights

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Dendrogram:
    """A tree of merges over n rows. `agglomerate` makes one, and any SciPy linkage matrix can be wrapped.

    Parameters
    ----------
    matrix : array of shape (n-1, 4)
        SciPy's linkage matrix. Row i holds the two clusters that merge into cluster n+i, the height of
        the merge and the number of leaves under it. It is checked and copied.
    names : sequence of length n, optional
        Names of the leaves, for plots and Newick.
    weights, core_distances : array of shape (n,), optional
        For `stable_clusters`: each leaf stands for that many equal rows, which part at that height, or at 0.
        `agglomerate` sets them when it is given weights.

    Attributes
    ----------
    matrix : float64 array of shape (n-1, 4)
        Also what ``np.asarray(tree)`` gives, so SciPy's functions take the tree as it is.

    Examples
    --------
    >>> import fastclust as fc
    >>> tree = fc.Dendrogram([[0, 1, 1, 2], [2, 3, 2, 3]], names=["a", "b", "c"])
    >>> tree
    Dendrogram(3 leaves, heights 1 to 2)
    >>> tree.heights
    array([1., 2.])
    """

    weights: np.ndarray | None
    core_distances: np.ndarray | None
    _names: Any
    _last_layout: Layout | None = None

    def __init__(
        self, matrix: Any, names: Any = None, weights: Any = None, core_distances: Any = None
    ) -> None:
        if isinstance(matrix, Dendrogram):
            names = matrix.names if names is None else names
            if weights is None:
                weights, core_distances = matrix.weights, matrix.core_distances
        self.matrix = _as_matrix(matrix)
        self._last_layout = lay_out(self.matrix)
        self.names = names
        refuse_other_order(row_names(weights), self._names, "weights")
        self.weights = tree_weights(weights, self._last_layout.n)
        self.core_distances = _as_core_distances(core_distances, self._last_layout.n)

    @classmethod
    def _trusted(cls, matrix: np.ndarray, names: Any, weights: Any = None, core: Any = None) -> Dendrogram:
        """A tree that owns its arrays, with no work done until a method needs it."""
        tree = cls.__new__(cls)
        tree.matrix, tree._names, tree.weights, tree.core_distances = matrix, names, weights, core
        return tree

    @property
    def _layout(self) -> Layout:
        """That of the matrix as it is now, since users may write to it."""
        if self._last_layout is None or not self._last_layout.describes(self.matrix):
            self._last_layout = lay_out(_as_matrix(self.matrix))
        return self._last_layout

    @property
    def names(self) -> list[Any] | None:
        """The names of the leaves, such as the index of a pandas frame, or None."""
        if not (isinstance(self._names, list) and len(self._names) == len(self.matrix) + 1):
            self.names = self._names  # an index is slow to list, so that waits until now
        return self._names

    @names.setter
    def names(self, names: Any) -> None:
        self._names = as_names(names, len(self.matrix) + 1)

    @property
    def heights(self) -> np.ndarray:
        """The height of each merge, in the order of the matrix."""
        return self.matrix[:, 2]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.array(self.matrix, dtype) if copy else np.asarray(self.matrix, dtype)

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.matrix, self._names, self.weights, self.core_distances)

    def __repr__(self) -> str:
        if not len(self.matrix):
            return "Dendrogram(1 leaf)"
        low, high = self.heights.min(), self.heights.max()
        return f"Dendrogram({len(self.matrix) + 1:,} leaves, heights {low:.4g} to {high:.4g})"

    def cut(
        self,
        k: int | None = None,
        *,
        height: float | None = None,
        min_size: int = 1,
        max_size: int | None = None,
    ) -> np.ndarray:
        """Flat clusters: `k` of them, those within `height` and `max_size`, or else those that stand out.

        By default the cut goes through the clearest gap between merges of sizeable branches. Outliers
        above it come back as small clusters of their own, or as -1 under `min_size`.

        Parameters
        ----------
        k : int, optional
            Exactly this many clusters come back, also under ties and inversions.
        height : float, optional
            Merges up to and including this height are kept, unless they rest on a higher one.
        min_size : int
            Rows in smaller clusters get -1, and such clusters do not count towards `k`: merges are
            undone from the top until `k` clusters are large enough.
        max_size : int, optional
            The clusters are the largest branches of at most this many rows, whatever their weights.

        Returns
        -------
        int32 array of shape (n,)
            Clusters are numbered in the order of their first rows.

        Examples
        --------
        >>> import fastclust as fc
        >>> tree = fc.Dendrogram([[1, 2, 1, 2], [3, 4, 1, 2], [5, 6, 3, 4], [0, 7, 9, 5]])
        >>> tree.cut(2)
        array([0, 1, 1, 1, 1], dtype=int32)
        >>> tree.cut(2, min_size=2)
        array([-1,  0,  0,  1,  1], dtype=int32)
        >>> tree.cut(height=1)
        array([0, 1, 1, 2, 2], dtype=int32)
        >>> tree.cut(max_size=4)
        array([0, 1, 1, 1, 1], dtype=int32)
        """
        tree = self._layout
        return choose_cut(tree, k, height, min_size, max_size).labels(tree)

    def stable_clusters(self, min_size: float) -> np.ndarray:
        """HDBSCAN's clusters: the branches that last longest, each cut at its own height.

        Build the tree by ``agglomerate(X, "single", min_samples=m)`` for HDBSCAN itself, though any tree will
        do. Equal rows get one label.

        Parameters
        ----------
        min_size : int
            The rows in the smallest cluster, at least 2. In a tree with `weights`, its total weight.

        Returns
        -------
        int32 array of shape (n,)
            Clusters are numbered in the order of their first rows, and noise is -1. All rows are noise if the
            tree never splits into two branches of `min_size`.

        Examples
        --------
        >>> import fastclust as fc
        >>> fc.agglomerate([0, 1, 2, 20, 23, 26, 90]).stable_clusters(3)
        array([ 0,  0,  0,  1,  1,  1, -1], dtype=int32)
        """
        tree = self._layout
        least = (
            check_int("min_size", min_size, 2) if self.weights is None else check_number("min_size", min_size)
        )
        weights, core = tree_weights(self.weights, tree.n), _as_core_distances(self.core_distances, tree.n)
        condensed = CondensedTree(tree, least, weights, core)
        return by_first_row(condensed.members(condensed.most_stable()))

    def leaves(self) -> np.ndarray:
        """The rows in the order in which the tree draws them, from left to right.

        Examples
        --------
        >>> import fastclust as fc
        >>> fc.Dendrogram([[0, 1, 1, 2], [2, 3, 2, 3]]).leaves()
        array([2, 0, 1], dtype=int32)
        """
        return self._layout.leaves.copy()

    def reorder(
        self,
        X: Any,
        metric: Any = None,
        *,
        scale: bool = False,
        missing: str = "raise",
        threads: int | None = None,
        progress: Progress = False,
        **params: Any,
    ) -> Dendrogram:
        """The same tree, with branches swapped so that the path through its leaves is the shortest possible.

        This takes 8 n^2 bytes and up to n^3 / 6 steps.

        Parameters
        ----------
        X : table of shape (n, d), or distances under ``metric="precomputed"``
            The rows of a pandas frame are matched to the tree's `names`.
        metric, scale, missing, threads, progress, **params
            As in `agglomerate`.

        Returns
        -------
        Dendrogram

        Examples
        --------
        >>> import fastclust as fc
        >>> tree = fc.Dendrogram([[0, 1, 1, 2], [2, 3, 2, 3]])
        >>> tree.reorder([0, 1, 3]).leaves()
        array([0, 1, 2], dtype=int32)
        """
        tree, matrix = self._layout, _as_matrix(self.matrix)
        with pool_for(metric, threads) as pool, reporting(progress, "leaf order") as report:
            weights = self.weights
            if scale and weights is not None:
                places = match_names(self._names, row_names(X), "the tree's leaves", "X")
                weights = weights if places is None else weights[places]
            space = as_space(X, metric, params, scale=scale, weights=weights, missing=missing, pool=pool)
            if space.n != tree.n:
                raise ValueError(f"X describes {counted(space.n, 'row')}, but the tree has {tree.n:,}")
            rows = match_names(space.index, self._names, "the rows of X", "the tree")
            matrix[:, :2] = optimal_children(tree, space, rows, pool, report)
        return self._trusted(matrix, *map(copy, (self._names, self.weights, self.core_distances)))

    def cophenetic(self, *, threads: int | None = None) -> np.ndarray:
        """For each pair of rows, in the condensed order of `pdist`, the height of the merge that joins them.

        Examples
        --------
        >>> import fastclust as fc
        >>> fc.Dendrogram([[0, 1, 1, 2], [2, 3, 2, 3]]).cophenetic()
        array([1., 2., 2.])
        """
        tree = self._layout
        n = tree.n
        require_memory(4 * n * (n - 1), f"cophenetic of {n} leaves", "use the tree of a sample of the rows")
        joins = np.empty(n - 1, np.int64)
        joins[tree.seams(slice(None)) - 1] = np.arange(n - 1)
        out = np.empty(n * (n - 1) // 2)
        with ThreadPool(threads) as pool:
            pool.over(CopheneticRows(tree.starts[:n], joins, tree.heights[n:], out), n - 1, 2 * n)
        return out

    def to_newick(self) -> str:
        """The tree in Newick format. A branch is as long as the difference in height of its ends.

        Leaves without names get their row numbers. Names are quoted where the format needs it.

        Examples
        --------
        >>> import fastclust as fc
        >>> fc.Dendrogram([[0, 1, 1, 2], [2, 3, 2, 3]], names=["a", "b", "c d"]).to_newick()
        "('c d':2,(a:1,b:1):1);"
        """
        return newick(self._layout, self.names)

    def plot(
        self,
        k: int | None = None,
        *,
        height: float | None = None,
        min_size: int = 1,
        max_size: int | None = None,
        max_leaves: int | None = None,
        orientation: str = "top",
        ax: Axes | None = None,
    ) -> Axes:
        """Draw the tree, with the clusters of a cut in colour and by number. Needs matplotlib.

        Parameters
        ----------
        k, height, min_size, max_size
            The cut, as in `cut`. A line shows its height.
        max_leaves : int, optional
            A larger tree is condensed to this many branches at its top. Branches under `min_size` are then
            left out. By default the tree is whole if its names fit, and else has 80 branches, or one for each
            cluster.
        orientation : {"top", "left", "right", "bottom"}
            The side of the root.
        ax : matplotlib Axes, optional

        Returns
        -------
        matplotlib Axes

        Examples
        --------
        >>> import fastclust as fc
        >>> ax = fc.Dendrogram([[0, 1, 1, 2], [2, 3, 2, 3]], names=["a", "b", "c"]).plot(2)
        >>> [label.get_text() for label in ax.get_xticklabels()]
        ['c', 'a', 'b']
        """
        tree = self._layout
        cut = choose_cut(tree, k, height, min_size, max_size)
        check_choice("orientation", orientation, ORIENTATIONS)
        if max_leaves is None:
            most = tree.n if leaves_fit(tree.n, orientation, ax) else USUAL_TIPS
        else:
            most = check_int("max_leaves", max_leaves, 2)
        outline = Outline(tree, cut, most, may_grow=max_leaves is None)
        branches = outline.branches(np.arange(len(outline.tips)), cut.labels(tree))
        names = self.names or range(tree.n)
        tips = [names[tip] if tip < tree.n else f"({tree.sizes[tip]:,})" for tip in outline.tips]
        return plot_tree(branches, tips, cut.height, outline.caption, orientation, ax)

    def save(self, path: File) -> None:
        """Write the tree and its names for `load`: to a path, atomically, or to a binary file object.

        Examples
        --------
        >>> import fastclust as fc
        >>> fc.Dendrogram([[0, 1, 1, 2]], names=["a", "b"]).save("tree.npz")
        >>> fc.load("tree.npz").names
        ['a', 'b']
        """
        # The copy is checked, or a spoilt tree would replace a good file.
        save(path, "dendrogram", vars(Dendrogram(self)) | {"names": self.names})


def _as_matrix(matrix: Any) -> np.ndarray:
    try:
        values = np.asarray(matrix)
    except ValueError as error:
        raise ValueError("the linkage matrix must have four numbers in each row") from error
    if values.dtype.kind not in "iuf" or np.ma.is_masked(matrix):
        raise TypeError(f"the linkage matrix must hold real numbers with none missing, not {values.dtype}")
    if values.ndim != 2 or values.shape[1] != 4:
        raise ValueError(f"the linkage matrix must have shape (n-1, 4), not {values.shape}")
    return values.astype(np.float64, order="C")


def _as_core_distances(distances: Any, n: int) -> np.ndarray | None:
    if distances is None:
        return None
    values = as_numbers(distances, "core_distances").astype(np.float64)
    if values.shape != (n,) or not 0 <= values.min() <= values.max() < np.inf:
        raise ValueError(f"core_distances must be {n} finite numbers, none of them negative")
    return values


def as_names(names: Any, n: int) -> list[Any] | None:
    if names is None:
        return None
    if isinstance(names, (str, bytes, set, frozenset)) or not np.iterable(names):
        raise TypeError(f"names must be a sequence with one name for each leaf, not {type(names).__name__}")
    # `tolist` would turn NumPy's times into plain numbers.
    listed = names.tolist() if isinstance(names, np.ndarray) and names.dtype.kind not in "mM" else list(names)
    if len(listed) != n:
        raise ValueError(f"names has {counted(len(listed), 'entry', 'entries')}, but the tree needs {n:,}")
    return listed

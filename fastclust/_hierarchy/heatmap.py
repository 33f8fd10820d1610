"""The public call that draws a table in the order of its trees."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._core.checks import check_choice, counted
from .._core.progress import Progress
from .._core.threads import ThreadPool
from .._input.columns import column_statistics, inverse
from .._input.forms import as_rows
from .._input.names import column_names, is_frame, match_names, row_names
from .._input.rows import Rows
from .._plot.bars import Painter
from .._plot.heatmap import Margin, color_scale, plot_heatmap
from .._plot.style import as_text
from .agglomerate import agglomerate
from .cut import choose_cut
from .dendrogram import Dendrogram, as_names
from .outline import Outline

# These keep any table to seconds; see "heatmap" in bench/test_interface.py.
MOST_LEAVES = 8000
MOST_DIFFERENCES = 2e10
MOST_REORDERED = 1000
TREE_TIPS = 300
BATCH_VALUES = 4_000_000


@dataclass(frozen=True, eq=False)
class Heatmap:
    """What `heatmap` drew.

    Attributes
    ----------
    figure : matplotlib Figure or SubFigure
        The first of its new axes is the table.
    row_tree, column_tree : Dendrogram or None
        The tree of a sample has the sampled rows as its leaves, and their names or positions as its `names`.
    rows, columns : int64 array
        The positions in X, from the top and from the left.
    """

    figure: Any
    row_tree: Dendrogram | None
    column_tree: Dendrogram | None
    rows: np.ndarray
    columns: np.ndarray

    def savefig(self, path: Any, **options: Any) -> None:
        """Write the whole figure, with the options of matplotlib's `savefig`."""
        self.figure.figure.savefig(path, **options)


def heatmap(
    X: Any,
    method: str = "average",
    metric: Any = None,
    *,
    k: int | None = None,
    height: float | None = None,
    standardize: str | None = None,
    row_tree: Dendrogram | bool | None = None,
    column_tree: Dendrogram | bool | None = None,
    row_colors: Any = None,
    column_colors: Any = None,
    limits: tuple[float, float] | None = None,
    missing: str = "raise",
    cmap: Any = None,
    figure: Any = None,
    threads: int | None = None,
    progress: Progress = False,
) -> Heatmap:
    """Draw a table with a tree of its rows and a tree of its columns. Needs matplotlib.

    A table too large to cluster in seconds (above 8,000 rows or columns, or some 2,000 of both) is shown by
    a random sample, and the axis says so. A tree that you give is drawn over all its leaves.

    Parameters
    ----------
    X : table of shape (n, d)
        A frame's index and columns give the names.
    method, metric, missing, threads, progress
        As in `agglomerate`, for both trees. Trees of up to 1,000 leaves get their optimal order.
    k, height : optional
        Colour and number the clusters of this cut of the tree of the rows.
    standardize : {"rows", "columns"}, optional
        Show and cluster z-scores: each row, or each column, less its mean and over its standard deviation.
    row_tree, column_tree : Dendrogram or False, optional
        A tree to draw as it is, to whose leaves a frame is matched by name. False keeps the order of X.
    row_colors, column_colors : sequence, series, frame or dict of sequences, optional
        Categories, numbers or colours, one for each row or column, to show as bars with a legend. A pandas
        object is matched by name.
    limits : (low, high), optional
        The values at the ends of the colour scale. By default 99% of the values lie within it.
    cmap : str or Colormap, optional
        By default red and blue around zero if the limits have both signs, else viridis.
    figure : matplotlib Figure or SubFigure, optional
        Names are shown if they fit it.

    Returns
    -------
    Heatmap
        With `figure`, `row_tree`, `column_tree`, the positions `rows` and `columns` in the order drawn, and
        ``savefig(path)``.

    Examples
    --------
    >>> import fastclust as fc
    >>> picture = fc.heatmap([[1, 9, 2], [8, 1, 9], [2, 8, 1]], k=2, row_colors=["cat", "dog", "cat"])
    >>> picture.row_tree.cut(2)
    array([0, 1, 0], dtype=int32)
    >>> picture.savefig("heatmap.png")
    """
    if standardize is not None:
        check_choice("standardize", standardize, ("rows", "columns"))
    if row_tree is False and (k is not None or height is not None):
        raise ValueError("k and height cut the tree of the rows, but row_tree is False")
    limits, rows = _as_limits(limits), as_rows(X)
    rows.check_values(allow_missing=check_choice("missing", missing, ("raise", "pairwise")) == "pairwise")
    counts = _shown_counts(rows.n, rows.d)
    down = Side("row", rows.n, counts[0], row_tree, rows.index, row_colors)
    across = Side("column", rows.d, counts[1], column_tree, rows.columns, column_colors)
    with ThreadPool(threads) as pool:
        values = _values(rows, down.chosen, across.chosen, standardize, pool)
    options = {"missing": missing, "threads": threads, "progress": progress}
    row_order = down.arrange(values, method, metric, options)
    column_order = across.arrange(values.T, method, metric, options)

    painter, scale = Painter(), color_scale(values, cmap, limits)
    margins = down.margin(row_order, painter, k, height), across.margin(column_order, painter)
    unit = "" if standardize is None else f"{standardize[:-1]} z-score"
    figure = plot_heatmap(values[np.ix_(row_order, column_order)], scale, unit, *margins, figure)
    return Heatmap(figure, down.tree, across.tree, down.chosen[row_order], across.chosen[column_order])


class Side:
    """The rows, or the columns, that the picture shows: `count` of `size`."""

    def __init__(self, what: str, size: int, count: int, given: Any, names: Any, colors: Any) -> None:
        self.what, self.size, self.names, self.needs_tree = what, size, names, given is None or given is True
        self.tree: Dendrogram | None = None
        self.leaves = (2 * np.arange(count) + 1) * size // (2 * count)  # evenly spread
        self.chosen = self.leaves  # positions in X
        if self.needs_tree:
            self.chosen = np.sort(np.random.default_rng(0).choice(size, count, replace=False))
        elif given is not False:
            self._follow(given if isinstance(given, Dendrogram) else Dendrogram(given))
        self.facts = [(title, *self._fact(values)) for title, values in _titled(colors)]

    def _follow(self, tree: Dendrogram) -> None:
        what = self.what
        if len(tree.matrix) + 1 != self.size:
            leaves = counted(len(tree.matrix) + 1, "leaf", "leaves")
            raise ValueError(f"{what}_tree has {leaves}, but X has {counted(self.size, what)}")
        self.tree, self.leaves = tree, tree.leaves()[self.leaves].astype(np.int64)
        positions = match_names(self.names, tree.names, f"the {what}s of X", f"{what}_tree")
        self.chosen = self.leaves if positions is None else positions[self.leaves]
        if positions is None and tree.names not in (None, list(range(self.size))):
            self.names = tree.names

    def _fact(self, given: Any) -> tuple[list[Any], Any]:
        """One bar's value for each chosen row, None where it is missing, and its list of categories."""
        name = f"{self.what}_colors"
        if isinstance(given, str) or not hasattr(given, "__len__"):
            raise TypeError(f"{name} must have a value for each {self.what}, not {given!r}")
        positions = match_names(row_names(given), self.names, f"the rows of {name}", f"the {self.what}s of X")
        if positions is None and len(given) != self.size:
            raise ValueError(
                f"{name} has {counted(len(given), 'value')}, but X has {counted(self.size, self.what)}"
            )
        categories = getattr(getattr(given, "dtype", None), "categories", None)
        if hasattr(given, "isna"):
            given = np.where(given.isna(), None, given.astype(object))
        values: Any = given.to_pylist() if hasattr(given, "to_pylist") else as_names(given, len(given))
        picked = [values[i] for i in (self.chosen if positions is None else positions[self.chosen])]
        picked = [tuple(value) if isinstance(value, (list, np.ndarray)) else value for value in picked]
        return [None if _is_missing(value) else value for value in picked], categories

    def arrange(self, values: np.ndarray, method: str, metric: Any, options: dict[str, Any]) -> np.ndarray:
        """The order in which to draw the chosen rows, whose `values` these are."""
        if not self.needs_tree:
            return np.arange(len(values))
        try:
            tree = agglomerate(values, method, metric, **options)
        except ValueError as error:
            sample = "a sample of " if len(values) < self.size else ""
            raise ValueError(f"in the tree of {sample}the {self.what}s, taken as rows: {error}") from error
        self.tree = tree.reorder(values, metric, **options) if len(values) <= MOST_REORDERED else tree
        if self.names is not None or len(values) < self.size:
            self.tree.names = self._names_at(self.chosen)
        self.leaves = self.tree.leaves()
        return self.leaves

    def margin(self, order: np.ndarray, painter: Painter, k: Any = None, height: Any = None) -> Margin:
        count, branches, shown_labels = len(order), None, None
        if self.tree is not None:
            tree, is_cut = self.tree._layout, k is not None or height is not None
            cut = choose_cut(tree, k if is_cut else 1, height)
            labels = cut.labels(tree) if is_cut else np.full(tree.n, -1)
            painter.categories += labels.max() + 1
            outline = Outline(tree, cut, TREE_TIPS, may_grow=True)
            middles = (tree.starts[outline.tips] + tree.sizes[outline.tips] / 2) / tree.n
            branches = outline.branches(middles, labels)
            shown_labels = labels[self.leaves] if is_cut else None
        bars = [painter.bar(title, [values[i] for i in order], kinds) for title, values, kinds in self.facts]
        caption = f"{count:,} of " * (count < self.size) + f"{self.size:,} {self.what}s"
        names = self._names_at(self.chosen[order])
        return Margin(names, caption, count < self.size, branches, shown_labels, bars)

    def _names_at(self, positions: np.ndarray) -> list[Any]:
        if hasattr(self.names, "take"):  # an index
            return list(self.names.take(positions))
        return [i if self.names is None else self.names[i] for i in positions.tolist()]


def _is_missing(value: Any) -> bool:
    return type(value).__name__ == "NAType" or value != value


def _titled(colors: Any) -> list[tuple[str, Any]]:
    """The title and the values of each bar."""
    if colors is None:
        return []
    if isinstance(colors, Mapping) or (is_frame(colors) and hasattr(colors, "items")):
        return [(as_text(title), values) for title, values in colors.items()]
    if is_frame(colors):
        return [(as_text(title), colors[title]) for title in column_names(colors) or ()]
    title = getattr(colors, "name", None)
    return [("" if title is None else as_text(title), colors)]


def _as_limits(limits: Any) -> tuple[float, float] | None:
    if limits is None:
        return None
    values = np.asarray(limits)
    if values.shape != (2,) or values.dtype.kind not in "iuf" or not -np.inf < values[0] < values[1] < np.inf:
        raise ValueError(f"limits must be two finite numbers, the lower first, not {limits!r}")
    return float(values[0]), float(values[1])


def _shown_counts(n: int, d: int) -> tuple[int, int]:
    most = MOST_LEAVES
    while min(n, most) * min(d, most) * (min(n, most) + min(d, most)) > MOST_DIFFERENCES:
        most -= 100
    return min(n, most), min(d, most)


def _values(
    rows: Rows, chosen_rows: np.ndarray, chosen_columns: np.ndarray, standardize: str | None, pool: ThreadPool
) -> np.ndarray:
    """The part of the table that is shown. Z-scores are those in the whole table."""
    parts, step = [], BATCH_VALUES // rows.d + 1
    for start in range(0, len(chosen_rows), step):
        whole = rows.dense(chosen_rows[start : start + step])
        parts.append(whole[:, chosen_columns])
        if standardize == "rows":
            parts[-1] = _z_scores(parts[-1].T, as_rows(whole.T), slice(None), pool).T
    values = np.concatenate(parts)
    return _z_scores(values, rows, chosen_columns, pool) if standardize == "columns" else values


def _z_scores(values: np.ndarray, whole: Rows, columns: Any, pool: ThreadPool) -> np.ndarray:
    """Of `values`, which are part of these `columns` of the `whole`. A constant column gives zeros."""
    statistics = column_statistics(whole, pool)
    return (values - statistics.means[columns]) * inverse(statistics.deviations[columns])

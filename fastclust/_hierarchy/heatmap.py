"""A table as colours, with its rows and columns in the order of their trees."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from .._core.progress import Progress
from .._input.forms import as_rows
from .._input.names import match_names
from .._input.rows import Rows
from .._plot.style import MOST_NAMES, name_ticks
from .agglomerate import agglomerate
from .dendrogram import Dendrogram, as_names
from .outline import Outline

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import FigureBase

# These keep any table to seconds; see "heatmap" in bench/test_interface.py.
MOST_LEAVES = 8000
MOST_DIFFERENCES = 2e10
MOST_REORDERED = 1000
MOST_TIPS = 150


def heatmap(
    X: Any,
    method: str = "average",
    metric: Any = None,
    *,
    k: int | None = None,
    row_tree: Dendrogram | None = None,
    column_tree: Dendrogram | None = None,
    missing: str = "raise",
    cmap: Any = None,
    figure: FigureBase | None = None,
    threads: int | None = None,
    progress: Progress = False,
) -> FigureBase:
    """Draw a table with a tree of its rows and a tree of its columns. Needs matplotlib.

    A table too large to cluster in seconds (above 8,000 rows or columns, or some 2,000 of both) is shown by
    a random sample, and the axis says so. A tree that you give is drawn over all its leaves.

    Parameters
    ----------
    X : table of shape (n, d)
        A frame's index and columns give the names.
    method, metric, missing, threads, progress
        As in `agglomerate`, for both trees. Trees of up to 1,000 leaves get their optimal order.
    k : int, optional
        Colour the tree of the rows by this many clusters.
    row_tree, column_tree : Dendrogram, optional
        A tree to draw as it is. A frame is matched to its leaves by name.
    cmap : str or Colormap, optional
        By default red and blue around zero if the values have both signs, else viridis.
    figure : matplotlib Figure or SubFigure, optional

    Returns
    -------
    matplotlib Figure
        Its new axes are the table, the tree of the rows, the tree of the columns and the colour bar.

    Examples
    --------
    >>> import fastclust as fc
    >>> figure = fc.heatmap([[1, 9, 2], [8, 1, 9], [2, 8, 1]], k=2)
    >>> figure.savefig("heatmap.png")
    """
    import matplotlib.pyplot as plt

    rows = as_rows(X)
    if missing == "raise":
        rows.magnitude()
    counts = _shown_counts(rows.n, rows.d)
    down = Side.choose("row", rows.n, counts[0], row_tree, rows.index)
    across = Side.choose("column", rows.d, counts[1], column_tree, rows.columns)
    values = _values(rows, down.chosen, across.chosen)
    options = {"missing": missing, "threads": threads, "progress": progress}
    row_tree, row_order = down.arrange(values, method, metric, options)
    column_tree, column_order = across.arrange(values.T, method, metric, options)
    labels = None if k is None else row_tree.cut(k)
    ordered, scale = values[np.ix_(row_order, column_order)], _color_scale(values, cmap)

    figure = plt.figure(figsize=(9, 9), layout="constrained") if figure is None else figure
    grid = figure.add_gridspec(2, 2, width_ratios=(1, 5), height_ratios=(1, 7), wspace=0, hspace=0)
    table, left, top = (figure.add_subplot(grid[cell]) for cell in ((1, 1), (1, 0), (0, 1)))
    corner = figure.add_subplot(grid[0, 0])
    image = table.imshow(ordered, aspect="auto", interpolation="nearest", extent=(0, 1, 1, 0), **scale)
    figure.colorbar(image, corner.inset_axes((0, 0.55, 0.85, 0.15)), orientation="horizontal", extend="both")
    corner.set_axis_off()
    table.yaxis.tick_right()
    table.yaxis.set_label_position("right")
    down.label(table.yaxis, row_order)
    across.label(table.xaxis, column_order)
    _draw_tree(left, row_tree, labels, sideways=True)
    _draw_tree(top, column_tree, None, sideways=False)
    return figure


@dataclass(frozen=True)
class Side:
    """The rows, or the columns, that the picture shows."""

    what: str
    size: int
    chosen: np.ndarray
    given: Dendrogram | None
    names: Any

    @classmethod
    def choose(cls, what: str, size: int, count: int, given: Any, names: Any) -> Side:
        if given is None:
            chosen = np.sort(np.random.default_rng(0).choice(size, count, replace=False))
            return cls(what, size, chosen, None, names)
        tree = given if isinstance(given, Dendrogram) else Dendrogram(given)
        if len(tree.matrix) + 1 != size:
            raise ValueError(f"{what}_tree has {len(tree.matrix) + 1} leaves, but X has {size} {what}s")
        chosen = tree.leaves()[(2 * np.arange(count) + 1) * size // (2 * count)]
        positions = match_names(names, tree.names, f"the {what}s of X", f"{what}_tree")
        if positions is not None:
            return cls(what, size, positions[chosen], tree, names)
        return cls(what, size, chosen, tree, names if tree.names in (None, list(range(size))) else tree.names)

    def arrange(
        self, values: np.ndarray, method: str, metric: Any, options: dict[str, Any]
    ) -> tuple[Dendrogram, np.ndarray]:
        """The tree, and the order in which it puts the chosen rows of `values`."""
        if self.given is not None:
            return self.given, np.arange(len(values))
        try:
            tree = agglomerate(values, method, metric, **options)
        except ValueError as error:
            sample = "a sample of " if len(values) < self.size else ""
            raise ValueError(f"in the tree of {sample}the {self.what}s, taken as rows: {error}") from error
        if len(values) <= MOST_REORDERED:
            tree = tree.reorder(values, metric, **options)
        return tree, tree.leaves()

    def label(self, axis: Any, order: np.ndarray) -> None:
        shown, count = self.chosen[order].tolist(), len(order)
        if self.size <= MOST_NAMES and (names := as_names(self.names, self.size)):
            shown = [names[leaf] for leaf in shown]
        name_ticks(axis, (np.arange(count) + 0.5) / count, shown)
        if self.size > MOST_NAMES:
            axis.set_label_text(f"{count:,} of " * (count < self.size) + f"{self.size:,} {self.what}s")


def _shown_counts(n: int, d: int) -> tuple[int, int]:
    most = MOST_LEAVES
    while min(n, most) * min(d, most) * (min(n, most) + min(d, most)) > MOST_DIFFERENCES:
        most -= 100
    return min(n, most), min(d, most)


def _values(rows: Rows, chosen_rows: np.ndarray, chosen_columns: np.ndarray) -> np.ndarray:
    batches = np.array_split(chosen_rows, 1 + len(chosen_rows) * rows.d // 4_000_000)
    return np.concatenate([rows.dense(batch)[:, chosen_columns] for batch in batches])


def _color_scale(values: np.ndarray, cmap: Any) -> dict[str, Any]:
    """Limits that a few extreme values do not stretch, and grey for missing ones."""
    from matplotlib import colormaps

    low, high = np.nanpercentile(values, [0.5, 99.5])
    if low == high:
        low, high = np.nanmin(values), np.nanmax(values)
    if diverging := low < 0 < high:
        low, high = min(low, -high), max(high, -low)
    colors = colormaps.get_cmap(("RdBu_r" if diverging else "viridis") if cmap is None else cmap)
    return {"cmap": colors.with_extremes(bad="0.6"), "vmin": low, "vmax": high}


def _draw_tree(ax: Axes, tree: Dendrogram, labels: np.ndarray | None, sideways: bool) -> None:
    layout = tree._layout
    outline = Outline(layout, MOST_TIPS)
    places = (layout.starts[outline.tips] + layout.sizes[outline.tips] / 2) / layout.n
    branches = outline.branches(places, np.full(layout.n, -1) if labels is None else labels)
    branches.draw(ax, sideways)
    if sideways:
        ax.set(xlim=(branches.top, 0), ylim=(1, 0))
    else:
        ax.set(xlim=(0, 1), ylim=(0, branches.top))
    ax.set_axis_off()

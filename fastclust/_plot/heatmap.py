"""A table as colours, with trees and bars along two of its sides."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .bars import Bar, add_legend
from .style import (
    INCHES_A_NAME,
    LITERAL,
    MOST_NUMBERS,
    cluster_colors,
    name_ticks,
    names_fit,
    number_cluster,
    points_along,
)
from .tree import MOST_LEAVES, Branches

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# In inches, for a figure that we open. Another has the same proportions.
TABLE, ROW_TREE, COLUMN_TREE, BAR, CLUSTER_BAR, COLOR_BAR = 6.0, 1.3, 0.95, 0.17, 0.22, 0.13
NAMES, LEGEND = 1.0, 1.4
FINE_CELLS = 200  # along a side


class Margin(NamedTuple):
    """What stands along the rows, or along the columns, in the order drawn. Places run from 0 to 1."""

    names: Sequence[Any]
    caption: str  # for when the names are not shown, or are those of a sample
    is_sample: bool
    branches: Branches | None
    labels: np.ndarray | None
    bars: list[Bar]

    def inches(self, tree: float) -> list[float]:
        """The thickness of each part, from the outside in, and then the length of the table."""
        table = max(TABLE, INCHES_A_NAME * len(self.names) * (len(self.names) <= MOST_LEAVES))
        tree_parts = [tree] * (self.branches is not None) + [CLUSTER_BAR] * (self.labels is not None)
        return [*tree_parts, *[BAR] * len(self.bars), table]


def color_scale(values: np.ndarray, cmap: Any, limits: tuple[float, float] | None) -> dict[str, Any]:
    """Unless given, limits that a few extreme values do not stretch. Missing values are grey."""
    from matplotlib import colormaps
    from matplotlib.colors import ListedColormap

    low, high = limits or np.nanpercentile(values, [0.5, 99.5])
    if low == high:
        low, high = np.nanmin(values), np.nanmax(values)
    if limits is None and low < 0 < high:
        low, high = min(low, -high), max(high, -low)
    if cmap is None and low < 0 < high:  # white stays at zero, also between uneven limits
        cmap = ListedColormap(colormaps["RdBu_r"](0.5 + 0.5 * np.linspace(low, high, 256) / max(-low, high)))
    cmap = colormaps.get_cmap("viridis" if cmap is None else cmap)
    return {"cmap": cmap.with_extremes(bad="0.6"), "vmin": low, "vmax": high}


def plot_heatmap(
    values: np.ndarray, scale: dict[str, Any], unit: str, down: Margin, across: Margin, figure: Any
) -> Any:
    widths, heights = down.inches(ROW_TREE), across.inches(COLUMN_TREE)
    row, column = len(heights) - 1, len(widths) - 1
    has_corner = down.branches is not None and across.branches is not None
    heights += [COLOR_BAR] * (not has_corner)
    if figure is None:
        import matplotlib.pyplot as plt

        legend = LEGEND * any(bar.keys for bar in down.bars + across.bars)
        figure = plt.figure(
            figsize=(sum(widths) + NAMES + legend, sum(heights) + NAMES), layout="constrained"
        )
    elif figure.figure is figure and not figure.axes and figure.get_layout_engine() is None:
        figure.set_layout_engine("constrained")
    grid = figure.add_gridspec(
        len(heights), len(widths), width_ratios=widths, height_ratios=heights, wspace=0, hspace=0
    )
    table = figure.add_subplot(grid[row, column])
    image = _show(table, values, **scale)
    table.yaxis.tick_right()
    table.yaxis.set_label_position("right")
    sides = [(down, "left", table.yaxis, [grid[row, j] for j in range(column)])]
    sides += [(across, "top", table.xaxis, [grid[i, column] for i in range(row)])]
    for margin, side, axis, cells in sides:
        _write_names(axis, margin)
        if margin.branches is not None:
            ax = figure.add_subplot(cells.pop(0))
            margin.branches.draw(ax, side, (0, 1))
            ax.set_axis_off()

    frame = figure.add_subplot(grid[0, 0] if has_corner else grid[-1, column])
    frame.set_axis_off()
    place = frame.inset_axes((0.03, 0.7, 0.85, 0.14) if has_corner else (0.35, 0, 0.3, 1))
    figure.colorbar(image, place, orientation="horizontal", extend="both").set_label(unit, size=8)
    place.tick_params(labelsize=8)

    for margin, side, _, cells in sides:
        if margin.labels is not None:
            _draw_clusters(figure.add_subplot(cells.pop(0)), margin.labels)
        for bar, cell in zip(margin.bars, cells, strict=True):
            _draw_bar(figure.add_subplot(cell), bar, upright=side == "left")
    add_legend(figure, down.bars + across.bars)
    return figure


def _show(ax: Axes, values: np.ndarray, **scale: Any) -> Any:
    ax.spines[:].set_linewidth(0.5)
    # "none" puts every cell into a PDF or SVG, not one for each pixel. But some viewers blur large cells.
    interpolation = "none" if max(values.shape) > FINE_CELLS else "nearest"
    return ax.imshow(values, aspect="auto", interpolation=interpolation, extent=(0, 1, 1, 0), **scale)


def _write_names(axis: Any, margin: Margin) -> None:
    count = len(margin.names)
    name_ticks(axis, (np.arange(count) + 0.5) / count, margin.names)
    if margin.is_sample or not names_fit(axis, count):
        axis.set_label_text(margin.caption)


def _draw_bar(ax: Axes, bar: Bar, upright: bool) -> None:
    _show(ax, bar.colors[:, None] if upright else bar.colors[None])
    ax.set(xticks=[], yticks=[], frame_on=False)
    ax.yaxis.tick_right()
    ax.tick_params(length=0, labelsize=8, labelrotation=90 * upright)
    (ax.xaxis if upright else ax.yaxis).set_ticks([0.5], [bar.title], **LITERAL)


def _draw_clusters(ax: Axes, labels: np.ndarray) -> None:
    """A bar of the clusters, each of which is one span of rows, with the numbers of those that have room."""
    _draw_bar(ax, Bar("cluster", cluster_colors(labels), []), upright=True)
    clusters, starts, sizes = np.unique(labels, return_index=True, return_counts=True)
    middles = (starts + sizes / 2) / len(labels)
    written: list[float] = []
    for i in np.argsort(-sizes, kind="stable")[:MOST_NUMBERS]:
        if all(abs(middles[i] - other) * points_along(ax.yaxis) > 9 for other in written):
            number_cluster(ax, clusters[i], (0.5, middles[i]))
            written.append(middles[i])

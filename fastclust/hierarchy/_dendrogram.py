"""SciPy's dictionary of a dendrogram and its picture, without recursion."""

from __future__ import annotations

import numbers
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from typing import Any

import numpy as np

from .._core.checks import check_choice, counted
from .._hierarchy.layout import Layout, lay_out
from ._inputs import as_tree

DEFAULT_PALETTE = tuple(f"C{number}" for number in range(1, 10))
LEAF_WIDTH = 10
# The size and the slant of the labels, by the most leaves that get them.
FONT_SIZES = {20: 12, 30: 10, 50: 8, 85: 6, np.inf: 5}
ROTATIONS = {20: 0, 40: 45, np.inf: 90}

_palette = list(DEFAULT_PALETTE)


def set_link_color_palette(palette: Sequence[str] | None) -> None:
    """Set the colours that `dendrogram` gives to clusters, in turn. None restores the default."""
    palette = DEFAULT_PALETTE if palette is None else palette
    if not isinstance(palette, (list, tuple)) or not all(isinstance(color, str) for color in palette):
        raise TypeError(f"palette must be a list or tuple of colours as text, not {palette!r}")
    _palette[:] = palette


def dendrogram(
    Z: Any,
    p: float = 30,
    truncate_mode: str | None = None,
    color_threshold: float | str | None = None,
    get_leaves: bool = True,
    orientation: str = "top",
    labels: Any = None,
    count_sort: str | bool = False,
    distance_sort: str | bool = False,
    show_leaf_counts: bool = True,
    no_plot: bool = False,
    no_labels: bool = False,
    leaf_font_size: float | None = None,
    leaf_rotation: float | None = None,
    leaf_label_func: Callable[[int], Any] | None = None,
    show_contracted: bool = False,
    link_color_func: Callable[[int], str] | None = None,
    ax: Any = None,
    above_threshold_color: str = "C0",
) -> dict[str, Any]:
    """Draw a tree of any depth, with the arguments and the result of ``scipy.cluster.hierarchy.dendrogram``.

    Examples
    --------
    >>> drawn = dendrogram([[0, 1, 1, 2], [2, 3, 2, 3]], labels=["a", "b", "c"], no_plot=True)
    >>> drawn["ivl"], drawn["color_list"]
    (['c', 'a', 'b'], ['C1', 'C0'])
    """
    check_choice("orientation", orientation, ("top", "left", "bottom", "right"))
    tree = lay_out(as_tree(Z).matrix)
    if labels is not None and len(labels := list(labels)) != tree.n:
        raise ValueError(
            f"Dimensions of Z and labels must be consistent: {tree.n} leaves, {counted(len(labels), 'label')}"
        )
    if color_threshold is None or color_threshold == "default":
        color_threshold = 0.7 * tree.heights.max()

    def label(node: int) -> Any:
        if leaf_label_func:
            return leaf_label_func(node)
        if node >= tree.n:
            return f"({tree.sizes[node]})" if show_leaf_counts else ""
        return str(node) if labels is None else labels[node]

    lefts, rights = _sorted_children(tree, count_sort, distance_sort).T.tolist()
    leaves, between, upward = _walk(lefts, rights, _truncation(tree.n, truncate_mode, p))
    colors = dict(_link_colors(tree, between, float(color_threshold), above_threshold_color))
    if link_color_func is not None:
        colors = {node: link_color_func(node) for node in upward}
        if not all(isinstance(color, str) for color in colors.values()):
            raise TypeError("link_color_func must return a matplotlib colour as text")

    points = {leaf: (LEAF_WIDTH * (place + 0.5), 0.0) for place, leaf in enumerate(leaves)}
    heights, parents, across, up = tree.heights.tolist(), {}, [], []
    for node in upward:
        left, right = lefts[node - tree.n], rights[node - tree.n]
        (left_x, left_y), (right_x, right_y) = points[left], points[right]
        points[node] = (left_x + right_x) / 2, heights[node]
        parents[left] = parents[right] = node
        across.append([left_x, left_x, right_x, right_x])
        up.append([left_y, heights[node], heights[node], right_y])
    result: dict[str, Any] = {
        "icoord": across,
        "dcoord": up,
        "ivl": [label(leaf) for leaf in leaves],
        "leaves": leaves if get_leaves else None,
        "color_list": [colors[node] for node in upward],
        "leaves_color_list": [colors[parents[leaf]] if parents else None for leaf in leaves],
    }
    if not no_plot:
        marks = _hidden_merges(tree, leaves, upward) if show_contracted else []
        ax = _draw_links(ax, result, marks, 1.05 * max(heights), orientation, above_threshold_color)
        _draw_labels(ax, [] if no_labels else result["ivl"], orientation, leaf_font_size, leaf_rotation)
    return result


def _sorted_children(tree: Layout, count_sort: str | bool, distance_sort: str | bool) -> np.ndarray:
    for order, keys in (count_sort, tree.sizes), (distance_sort, tree.heights):
        if order is True or order in ("ascending", "descending"):
            swapped = (keys[tree.children[:, 0]] > keys[tree.children[:, 1]]) != (order == "descending")
            return np.where(swapped[:, None], tree.children[:, ::-1], tree.children)
    return tree.children


def _truncation(n: int, mode: str | None, p: Any) -> Callable[[int, int], bool]:
    """Whether a node at a depth is drawn as a leaf."""
    if not isinstance(p, numbers.Real):
        raise TypeError(f"p must be a number, not {p!r}")
    check_choice("truncate_mode", mode or "none", ("lastp", "level", "mtica", "none"))
    count = int(float(p))
    if mode == "lastp" and count:
        return lambda node, depth: node < max(2 * n - count, n)
    if mode in ("level", "mtica") and count > 0:
        return lambda node, depth: node < n or (depth > count and node != n)  # SciPy always draws merge 0
    return lambda node, depth: node < n


def _walk(
    lefts: list[int], rights: list[int], is_leaf: Callable[[int, int], bool]
) -> tuple[list[int], list[int], list[int]]:
    """The leaves from left to right, the links between them, and the links with each after those under it."""
    n = len(lefts) + 1
    leaves: list[int] = []
    between: list[int] = []
    upward: list[int] = []
    stack = [(leaves, 2 * n - 2, 0)]
    while stack:
        listing, node, depth = stack.pop()
        if listing is not leaves or is_leaf(node, depth):
            listing.append(node)
            continue
        left, right = lefts[node - n], rights[node - n]
        stack += (upward, node, 0), (leaves, right, depth + 1), (between, node, 0), (leaves, left, depth + 1)
    return leaves, between, upward


def _link_colors(tree: Layout, links: list[int], threshold: float, above: str) -> Iterator[tuple[int, str]]:
    """From left to right, each run of links under the threshold takes the next colour."""
    palette, color = cycle(_palette), None
    for link, height in zip(links, tree.heights[links].tolist(), strict=True):
        color = (color or next(palette)) if height < threshold else None
        yield link, color or above


def _hidden_merges(tree: Layout, leaves: list[int], links: list[int]) -> list[list[float]]:
    """Where to mark the merges inside each branch that is drawn as a leaf."""
    hidden = np.setdiff1d(np.arange(tree.n, 2 * tree.n - 1), leaves + links)
    order = tree.starts[leaves].argsort()
    places = order[tree.starts[leaves].searchsorted(tree.starts[hidden], "right", order) - 1]
    return np.column_stack([LEAF_WIDTH * (places + 0.5), tree.heights[hidden]]).tolist()


def _draw_links(
    ax: Any, drawn: dict[str, Any], marks: list[list[float]], top: float, orientation: str, above: str
) -> Any:
    from matplotlib.collections import LineCollection
    from matplotlib.patches import Ellipse

    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.gca()
    turn = slice(None, None, 1 if orientation in ("top", "bottom") else -1)
    lines = np.stack([drawn["icoord"], drawn["dcoord"]][turn], axis=-1)
    colors = np.array(drawn["color_list"], object)
    for color in sorted(dict.fromkeys(colors), key=lambda color: color == above):
        ax.add_collection(LineCollection(list(lines[colors == color]), colors=[color]))
    for mark in marks:
        (x, y), (width, height) = mark[turn], [1.0, top / 100][turn]
        ax.add_artist(Ellipse((x, y), width, height, alpha=0.5, facecolor="k"))
    heights = (0, top) if orientation in ("top", "right") else (top, 0)
    xlim, ylim = ((0, LEAF_WIDTH * len(drawn["ivl"])), heights)[turn]
    ax.set(xlim=xlim, ylim=ylim)
    return ax


def _draw_labels(
    ax: Any, labels: list[Any], orientation: str, size: float | None, rotation: float | None
) -> None:
    upright = orientation in ("top", "bottom")
    axis = ax.xaxis if upright else ax.yaxis
    if size is None:
        size = next(size for most, size in FONT_SIZES.items() if len(labels) <= most)
    if rotation is None:
        rotation = next(angle for most, angle in ROTATIONS.items() if len(labels) <= most) if upright else 0
    axis.set_ticks_position({"top": "bottom", "bottom": "top", "left": "right", "right": "left"}[orientation])
    places = LEAF_WIDTH * (np.arange(len(labels)) + 0.5)
    axis.set_ticks(places, labels, rotation=rotation, size=size, parse_math=False)
    for line in axis.get_ticklines():
        line.set_visible(False)

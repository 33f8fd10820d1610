"""Bars of colour beside a heatmap, each of which shows one fact about every row or column."""

from __future__ import annotations

import numbers
from typing import Any, NamedTuple

import numpy as np

from .style import INK, LITERAL, as_text, cluster_colors, palette

MISSING = (1.0, 1.0, 1.0, 1.0)
MOST_CATEGORIES = 40  # in a legend. With more different values, whole numbers are amounts.
SCALES = ("Greens", "Purples", "Oranges", "Blues")
SCALE_KEYS = 5


class Bar(NamedTuple):
    title: str
    colors: np.ndarray  # RGBA, in the order drawn
    keys: list[tuple[str, Any]]  # the text and the colour of each entry of its legend


class Painter:
    """Gives the bars of one picture their colours, so that two bars share as few as can be."""

    categories = scales = 0  # how many are in use

    def bar(self, title: str, values: list[Any], order: Any = None) -> Bar:
        """None is a missing value. `order` lists the categories, where the values come with such a list."""
        from matplotlib.colors import to_rgba_array

        present = list(dict.fromkeys(value for value in values if value is not None))
        kinds = _in_order(present, order)
        if all(map(_is_color, kinds)):
            colors = to_rgba_array(kinds)
        elif all(isinstance(kind, (bool, np.bool_)) for kind in kinds):
            colors = to_rgba_array([INK if kind else "0.85" for kind in kinds])
        elif order is not None or not all(_is_number(kind) for kind in kinds):
            colors = self._categories(len(kinds))
        elif len(kinds) <= MOST_CATEGORIES and all(kind % 1 == 0 for kind in kinds):
            are_labels = kinds[0] >= -1 and kinds[-1] < len(palette())
            colors = cluster_colors(np.array(kinds, int)) if are_labels else self._categories(len(kinds))
        else:
            return self._amounts(title, np.array(values, float))
        found = dict(zip(kinds, colors, strict=True))
        keys = [(as_text(kind), color) for kind, color in found.items() if not _is_color_code(kind)]
        if len(keys) > MOST_CATEGORIES:
            keys[MOST_CATEGORIES:] = [(f"and {len(keys) - MOST_CATEGORIES:,} more", "none")]
        return Bar(title, np.array([found.get(value, MISSING) for value in values]), keys)

    def _categories(self, count: int) -> np.ndarray:
        from matplotlib import colormaps

        if count > len(palette()):
            return colormaps["turbo"](np.linspace(0, 1, count))
        self.categories += count
        return np.roll(palette(), count - self.categories, axis=0)[:count]

    def _amounts(self, title: str, values: np.ndarray) -> Bar:
        from matplotlib import colormaps

        scale = colormaps[SCALES[self.scales % len(SCALES)]].with_extremes(bad=MISSING)
        self.scales += 1
        finite = values[np.isfinite(values)]
        low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)

        def color(amounts: Any) -> Any:
            return scale(0.15 + 0.85 * (amounts - low) / (high - low or 1))  # white stays for missing values

        keys = [(f"{amount:.3g}", color(amount)) for amount in np.unique(np.linspace(low, high, SCALE_KEYS))]
        return Bar(title, color(values), keys)


def add_legend(figure: Any, bars: list[Bar]) -> None:
    """One legend at the right, with a heading for each bar."""
    from matplotlib.patches import Patch

    entries: list[tuple[str, Any, str]] = []
    for bar in bars:
        if bar.keys and (bar.title or entries):
            entries.append((bar.title, "none", "bold"))
        entries += [(text, color, "normal") for text, color in bar.keys]
    if not entries:
        return
    handles = [Patch(facecolor=color, linewidth=0) for _, color, _ in entries]
    columns = 1 + int(len(entries) * 13 / (figure.bbox.height * 72 / figure.dpi))  # of 13 points a line
    style = {"frameon": False, "fontsize": 8, "handlelength": 1, "ncols": columns}
    legend = figure.legend(handles, ["."] * len(entries), loc="outside right center", **style)
    # The texts are set afterwards, or a leading underscore would hide an entry.
    for shown, (text, _, weight) in zip(legend.get_texts(), entries, strict=True):
        shown.set(text=text, weight=weight, **LITERAL)


def _in_order(present: list[Any], order: Any) -> list[Any]:
    if order is not None:
        return sorted(present, key={kind: place for place, kind in enumerate(order)}.__getitem__)
    try:
        return sorted(present)
    except TypeError:  # mixed types
        return present


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, (bool, np.bool_))


def _is_color(value: Any) -> bool:
    from matplotlib.colors import get_named_colors_mapping

    return _is_color_code(value) or (value in get_named_colors_mapping() and len(value) > 1)


def _is_color_code(value: Any) -> bool:
    """Whether it is as "#ff8800" or (1, 0.5, 0), which says nothing in a legend."""
    from matplotlib.colors import is_color_like

    if isinstance(value, tuple):
        return all(map(_is_number, value)) and is_color_like(value)
    return isinstance(value, str) and value.startswith("#") and is_color_like(value)

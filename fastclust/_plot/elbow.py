"""The cost curve over k."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .style import INK, panel

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_elbow(result: Any, ax: Axes | None) -> Axes:
    from matplotlib.ticker import MaxNLocator

    ax = panel(ax, (6, 4))
    ks, costs = np.asarray(result.ks), np.asarray(result.costs)
    ax.plot(ks, costs, "o-", color="C0", markersize=4)
    # On a linear scale the first few costs flatten the kink.
    ax.set(xlabel="k", ylabel="cost", yscale="log" if costs.max() > 10 * costs.min() > 0 else "linear")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    if result.k is None:
        ax.set_title("no k stands out")
    else:
        ax.axvline(result.k, color=INK, linestyle="--", linewidth=0.9)
        ax.plot(result.k, costs[ks == result.k][0], "o", color="C3", markersize=9, fillstyle="none", mew=2)
        ax.set_title(f"suggested k = {result.k}")
    ax.spines[["top", "right"]].set_visible(False)
    return ax

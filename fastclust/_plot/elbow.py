"""The cost curve over k."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from .style import INK, panel

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_TICKS = 16  # with more ks, only round ones are marked


def plot_elbow(curve: Any, ax: Axes | None) -> Axes:
    """`curve` has `ks`, `costs`, `silhouettes`, `k` and `candidates`."""
    from matplotlib import ticker

    ax = panel(ax, (6.5, 4))
    ks, costs = curve.ks, curve.costs
    lines = ax.plot(ks, costs, "o-", color="C0", markersize=4, label="cost")
    ax.set(xlabel="k", ylabel="cost")
    ax.set_title("no k stands out" if curve.k is None else f"suggested k = {curve.k}")
    if costs.max() > 10 * costs.min() > 0:  # on a linear scale the first few costs would flatten the kink
        ax.set_yscale("log")
        ax.yaxis.set_major_locator(
            ticker.LogLocator(subs=(1, 2, 5) if costs.max() < 1e3 * costs.min() else (1,))
        )
        ax.yaxis.set_minor_locator(ticker.NullLocator())
    ax.yaxis.set_major_formatter(ticker.FuncFormatter(_plain))
    few = len(ks) <= MOST_TICKS and np.diff(ks).min(initial=ks[-1]) * 2 * MOST_TICKS > np.ptp(ks)
    ax.xaxis.set_major_locator(ticker.FixedLocator(ks) if few else ticker.MaxNLocator(integer=True))

    if curve.k is not None:
        ax.axvline(curve.k, color=INK, linestyle="--", linewidth=0.9)
    if curve.candidates:
        places = ks.searchsorted([k for k, _ in curve.candidates])
        lines += ax.plot(
            ks[places], costs[places], "oC3", ms=10, fillstyle="none", mew=1.5, label="candidate"
        )
        for place in places:
            ax.annotate(str(ks[place]), (ks[place], costs[place]), (7, 7), textcoords="offset points", c="C3")
    ax.spines[["top", "right"]].set_visible(False)
    if np.isfinite(curve.silhouettes).any():
        right = ax.twinx()
        lines += right.plot(ks, curve.silhouettes, ".:", color="C2", label="silhouette")
        right.set_ylabel("mean silhouette")
        right.spines["top"].set_visible(False)
        ax.figure.sca(ax)  # or pyplot's next title and labels would go to the twin
    ax.legend(handles=lines, loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=3, frameon=False)
    return ax


def _plain(value: float, place: int) -> str:
    """Digits, with no power of ten apart from the axis."""
    return f"{value:,.10g}" if abs(value) < 1e10 else f"{value:.6g}"

"""A k-means fit among its rows."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from .._input.columns import inverse
from .._input.dask_blocks import in_row_blocks, is_dask
from .._input.forms import as_rows, match_columns
from .._input.rows import Rows
from .style import INK, LITERAL, MOST_NUMBERS, as_text, cluster_colors, number_cluster, panel

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_POINTS = 20_000
MOST_VALUES = 10_000_000  # of the points, and again of the rows that choose a projection
CELL_PIXELS = 600


def plot_fit(fit: Any, X: Any, ax: Axes | None) -> Axes:
    """`fit` has `centers`, `columns`, `metric`, `missing`, `scales` and `predict`."""
    rows, chosen, n = _sample(match_columns(X, fit.columns))
    labels = fit.predict(rows)
    colors = cluster_colors(labels)
    if fit.missing == "pairwise" and not rows.sparse:  # a gap is drawn at the value of the row's centre
        values = rows.dense()
        rows = replace(rows, values=np.where(np.isnan(values), fit.centers[labels], values))
    ax = panel(ax, (6, 5))
    names = fit.columns or rows.columns or ("column 0", "column 1")
    if rows.d == 1:
        points, names = np.column_stack([rows.dense(), chosen]), (names[0], "row")
        centers = np.column_stack([fit.centers, np.full(len(fit.centers), (n - 1) / 2)])
    elif rows.d == 2:
        points, centers = rows.dense(), fit.centers
    else:
        (points, centers), names = _project(rows, fit), ("first principal axis", "second principal axis")

    size = np.clip(8000 / len(points), 1.5, 20)
    ax.scatter(points[:, 0], points[:, 1], size, colors, linewidths=0, rasterized=True)
    size = np.clip(2000 / len(centers), 4, 70)
    x, y = centers.T
    ax.scatter(x, y, size, INK, marker="X", edgecolors="white", linewidths=size / 80, zorder=3)
    if len(centers) <= MOST_NUMBERS:
        for label, center in enumerate(centers):
            number_cluster(ax, label, center, (9, 9))
    if rows.d <= 2:
        _draw_cells(fit, ax)
    ax.set_xlabel(as_text(names[0]), **LITERAL)
    ax.set_ylabel(as_text(names[1]), **LITERAL)
    ax.set_title(f"k = {len(centers)}" + (f", {rows.n:,} of {n:,} rows shown" if rows.n < n else ""))
    return ax


def _sample(X: Any) -> tuple[Rows, np.ndarray, int]:
    """As many rows as a picture can show, their numbers, and the count of all."""

    def choose(n: int, row_size: float) -> np.ndarray:
        count = min(n, MOST_POINTS, max(int(MOST_VALUES / max(row_size, 1)), 100))
        return np.sort(np.random.default_rng(0).choice(n, count, replace=False))

    if is_dask(X):
        X = in_row_blocks(X)
        chosen = choose(*X.shape)
        return as_rows(X[chosen].compute(), "the sample of X"), chosen, len(X)
    rows = as_rows(X)
    chosen = choose(rows.n, rows.row_size)
    return replace(rows.take(chosen), taken_from=(rows, chosen)), chosen, rows.n


def _project(rows: Rows, fit: Any) -> tuple[np.ndarray, np.ndarray]:
    """Rows and centres in the plane that spreads the centres most. Rows settle what centres leave open."""
    unit, most = fit.metric == "cosine", int(np.clip(MOST_VALUES / rows.d, 3, 300))
    centers = fit.centers
    if fit.scales is not None:
        rows, centers = rows.rescaled(None, inverse(fit.scales)), centers * inverse(fit.scales)
    origin = centers.mean(axis=0)
    some_rows = rows.dense(np.arange(0, rows.n, -(-rows.n // most)), unit=unit)
    some_centers = centers[:: -(-len(centers) // most)]
    guide = np.concatenate([some_centers - origin, (some_rows - origin) * 1e-3])
    guide /= np.abs(guide).max() or 1
    plane = np.linalg.qr(guide.T @ np.linalg.eigh(guide @ guide.T)[1][:, :-3:-1])[0]
    if rows.starts is None:
        points = rows.dense(unit=unit) @ plane
    else:
        owners, values = np.repeat(np.arange(rows.n), np.diff(rows.starts)), rows.values.astype(np.float64)
        if rows.factors is not None:
            values *= rows.factors[rows.indices]
        if unit:
            values /= np.sqrt(np.bincount(owners, values**2, rows.n))[owners]
        points = np.column_stack([np.bincount(owners, values * way[rows.indices], rows.n) for way in plane.T])
    return points - origin @ plane, (centers - origin) @ plane


def _draw_cells(fit: Any, ax: Axes) -> None:
    """Colour each pixel by its nearest centre, which gives the Voronoi cells of any metric."""
    (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
    steps = (np.arange(CELL_PIXELS) + 0.5) / CELL_PIXELS
    grid = np.stack(np.meshgrid(left + steps * (right - left), bottom + steps * (top - bottom)), axis=-1)
    pixels = grid.reshape(-1, 2)[:, : fit.centers.shape[1]]
    if fit.metric == "cosine":
        pixels[~pixels.any(axis=1)] = 1  # the origin has no direction
    cells = fit.predict(pixels).reshape(grid.shape[:2])
    image = cluster_colors(cells) * (1, 1, 1, 0.13)
    image[1:][cells[1:] != cells[:-1]] = image[:, 1:][cells[:, 1:] != cells[:, :-1]] = (0.2, 0.2, 0.2, 0.9)
    ax.imshow(image, extent=(left, right, bottom, top), origin="lower", aspect=ax.get_aspect(), zorder=2)

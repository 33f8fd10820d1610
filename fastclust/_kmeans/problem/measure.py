"""How a call measures its rows, the checks of their values, and the units that follow from both."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..._core.checks import check_choice, counted
from ..._core.threads import ThreadPool
from ..._input.columns import ColumnStatistics, column_statistics
from ..._input.rows import Rows
from ..._kernels.kmeans.update.cluster_passes import FirstEmptyRow
from .objective import Objective, find_objective
from .units import Scaling, Units, dense_rows


class Measure(NamedTuple):
    metric: str = "sqeuclidean"
    scale: bool = False
    missing: str = "raise"
    fitted: bool = False  # whether the rows are new to a fit, so that nothing may be learnt from them
    scaling: Scaling | None = None  # that fit's

    @staticmethod
    def checked(metric: str, scale: bool = False, missing: str = "raise") -> Measure:
        name = find_objective(metric, 2).name
        if not isinstance(scale, (bool, np.bool_)):
            raise TypeError(f"scale must be True or False, not {scale!r}")
        if check_choice("missing", missing, ("raise", "pairwise")) == "pairwise" and name != "sqeuclidean":
            raise ValueError(
                f"missing='pairwise' serves only the default metric of k-means, not {metric!r}; "
                "fill or drop the missing values, or use kmedoids"
            )
        return Measure(name, bool(scale), missing)


class BlockSummary(NamedTuple):
    """What the first pass finds in a block of rows."""

    d: int
    columns: tuple[Any, ...] | None
    sparse: bool
    magnitude: float
    incomplete: bool
    weighted: bool
    heaviest: float
    statistics: ColumnStatistics | None  # if the call may need them


# Calls `task(rows, weights, pool, *arguments)` for each block of rows.
EachBlock = Callable[..., list[Any]]


def summarize(rows: Rows, weights: np.ndarray | None, pool: ThreadPool, measure: Measure) -> BlockSummary:
    """Refuse values that have no distance."""
    pairwise = measure.missing == "pairwise"
    learns = (measure.scale or pairwise) and not measure.fitted
    statistics = column_statistics(rows, pool, weights) if learns else None
    magnitude, incomplete = math.inf, False
    if statistics and weights is None:  # They have seen every value.
        magnitude = float(max(-statistics.lows.min(), statistics.highs.max()))
        incomplete = bool(statistics.counts.min() < rows.n)
    if not math.isfinite(magnitude) or (incomplete and not pairwise):
        magnitude, incomplete = rows.check_values(pool, allow_missing=pairwise)
    if measure.metric == "cosine":
        rows.refuse_zero_rows(pool)
    if incomplete and rows.sparse:
        raise ValueError("missing='pairwise' needs dense rows in k-means; pass X.toarray()")
    if incomplete:
        row = int(pool.over(FirstEmptyRow(rows.reader()), rows.n, 3).min())
        if row < rows.n:
            raise ValueError(f"{rows.label(row)} of {rows.name} has no value at all; drop such rows")
    heaviest = 1.0 if weights is None else weights.max()
    return BlockSummary(
        rows.d, rows.columns, rows.sparse, magnitude, incomplete, weights is not None, heaviest, statistics
    )


def find_units(
    summaries: Sequence[BlockSummary],
    each_block: EachBlock,
    measure: Measure,
    centers: Rows | None,
    pool: ThreadPool,
) -> Units:
    """Units that hold the rows and any given centres, which are checked against them."""
    first, objective = summaries[0], find_objective(measure.metric, summaries[0].d)
    if (heaviest := max(found.heaviest for found in summaries)) == 0:
        raise ValueError("weights are all zero")
    magnitude = max(
        check_centers(centers, objective, first.d, pool), *(found.magnitude for found in summaries)
    )
    incomplete = any(found.incomplete for found in summaries)
    scaling, stand_ins, extremes = measure.scaling, None, None
    if measure.fitted and incomplete and centers is not None:
        stand_ins = centers.dense([0])[0]
    elif parts := [found.statistics for found in summaries if found.statistics]:
        statistics = ColumnStatistics.merged(parts)
        if not statistics.counts.all():
            column = int(statistics.counts.argmin())
            name = column if first.columns is None else first.columns[column]
            raise ValueError(f"column {name!r} of X has no value in any row that counts; drop it")
        stand_ins = statistics.means if incomplete else None
        if measure.scale:  # under cosine another origin would change the angles
            origin = np.where(incomplete | (statistics.deviations == 0), statistics.means, statistics.origin)
            scaling = Scaling(origin * (not objective.unit), statistics.deviations)
        if not (first.weighted or objective.unit):  # These bound all rows, which need not be read again.
            extremes = Rows(np.stack([statistics.lows, statistics.highs]), 2, first.d, name="the range of X")
    if scaling is not None:
        if any(found.sparse for found in summaries):  # They stay sparse, so only constants have an origin.
            scaling = scaling._replace(origin=scaling.origin * (scaling.deviations == 0))
        magnitudes = [] if extremes else each_block(_scaled_magnitude, scaling, objective)
        for rows in filter(None, (extremes, centers)):
            magnitudes.append(_scaled_magnitude(dense_rows(rows), None, pool, scaling, objective))
        magnitude = max(magnitudes)
    units = Units.covering(objective, magnitude, heaviest)
    units.scaling, units.missing, units.stand_ins = scaling, measure.missing, stand_ins
    return units


def _scaled_magnitude(rows: Rows, _: Any, pool: ThreadPool, scaling: Scaling, objective: Objective) -> float:
    rows = replace(scaling.applied(rows), name=f"{rows.name}, once scaled,")
    if objective.unit:
        rows.refuse_zero_rows(pool)
    return rows.check_values(pool)[0]


def check_centers(centers: Rows | None, objective: Objective, d: int, pool: ThreadPool) -> float:
    """Their largest magnitude."""
    if centers is None:
        return 0.0
    if centers.d != d:
        hint = "; a 1-D array is one column, so give one row as shape (1, d)" if 1 in (d, centers.d) else ""
        raise ValueError(f"X has {counted(d, 'column')}, but {centers.name} has {centers.d}{hint}")
    return summarize(centers, None, pool, Measure(objective.name)).magnitude

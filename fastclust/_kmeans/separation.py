"""How well the clusters of a fit are separated, judged by a sample that has every cluster."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from .._input.rows import Rows
from .._kernels.kmeans.seeding.sampler import Sampler
from .._kernels.rows.flags import flagged
from .._metrics import as_space
from .._metrics.silhouette import silhouettes_in
from .assign.single_pass import all_rdists
from .kink import crowding
from .lloyd.data import Data
from .lloyd.local import LocalPartition
from .lloyd.partition import Partition
from .problem.points import Points
from .seeding.sampling import Part, stacked

EXACT_ROWS = 5000  # with more, a sample is drawn
SAMPLE_ROWS = 2500  # of about this size,
ROWS_A_CLUSTER = 30  # and with about this many of each cluster at the least
CROWDING_PAIRS = 2**21  # of a row and a centre; more are not needed
# One sample can feed only a few threads, so several are scored side by side, with up to this many values.
MOST_VALUES = 2e7
FEWEST_AT_ONCE = 4


class ClusterSample(NamedTuple):
    rows: Rows
    weights: np.ndarray  # with which they stand for all
    labels: np.ndarray
    centers: np.ndarray


def samples_at_once(data: Data, k: int) -> int:
    """How many samples, of up to `k` clusters, to draw before they are scored."""
    count = int(MOST_VALUES / (min(data.n, SAMPLE_ROWS + ROWS_A_CLUSTER * k) * data.d))
    return count if count >= FEWEST_AT_ONCE else 1


def sample_clusters(partition: Partition, n: int, rng: np.random.Generator) -> ClusterSample:
    share = 1 if n <= EXACT_ROWS else SAMPLE_ROWS / n
    chances = np.clip(ROWS_A_CLUSTER / np.maximum(partition.sizes(), 1), share, 1)
    parts, labels = zip(*partition.each_block(_sample_block, chances, int(rng.integers(2**63))), strict=True)
    return ClusterSample(*stacked(parts), np.concatenate(labels), partition.centers.copy())


def _sample_block(partition: LocalPartition, chances: np.ndarray, seed: int) -> tuple[Part, np.ndarray]:
    points, drawn = partition.points, np.empty(partition.points.n, np.uint8)
    own_seed = int(np.random.default_rng([seed, points.rows.first_row]).integers(2**63))
    step = Sampler(None, partition.labels, None).draw(1 / chances, math.inf, own_seed, drawn)
    partition.pool.over(step, points.n, 3)
    chosen = flagged(drawn, partition.pool)
    if points.weights is not None:
        chosen = chosen[points.weights[chosen] > 0]
    labels = partition.labels[chosen]
    weights = (1 if points.weights is None else points.weights[chosen]) / chances[labels]
    return (points.rows.take(chosen), weights), labels


def separation(sample: ClusterSample, data: Data) -> tuple[float, float]:
    """The mean silhouette, and the crowding of the borders."""
    rows, weights, labels, centers = sample
    if not (labels[1:] != labels[:-1]).any():
        return np.nan, np.inf
    metric = data.units.objective.name.removeprefix("sq")
    whole = rows.dense() if rows.fill_missing else rows  # with stand-ins, since two rows may share no column
    values = silhouettes_in(as_space(whole, metric, {}, pool=data.pool), labels)
    chosen = np.argsort(labels, kind="stable")[: max(CROWDING_PAIRS // len(centers), 1)]
    points = Points(rows.take(chosen), data.units)
    rdists = all_rdists(points, points.centers_at(centers, fixed=True), data.pool)
    return float(np.average(values, weights=weights)), crowding(rdists, labels[chosen], weights[chosen])

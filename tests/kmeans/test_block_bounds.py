"""The bounds that _kernels/kmeans/assign/block_scores.pyx derives."""

import numpy as np
import pytest

from fastclust._input.forms import as_rows
from fastclust._kernels.distances.centers import Centers
from fastclust._kernels.filters.row_blocks import RowBlocks
from fastclust._kernels.kmeans.assign.block_scores import BlockScorer

from ..naive import kmeans as naive
from .tables import KINDS, table

STEPS = 32000
METRICS = ["sqeuclidean", "manhattan"]


def checked_bounds(X, centers, metric, origin=0.0, scale=1.0):
    """The lower bounds, the truth and the upper bounds for one block."""
    origins, starts = np.zeros((1, X.shape[1])) + origin, np.int32([0, len(X)])
    blocks = RowBlocks(as_rows(X).reader(), None, starts, origins, np.int32([0]), scale)
    lower, upper = BlockScorer(blocks, Centers(centers, metric == "manhattan", False)).bounds(0)
    truth = naive.distances(X * scale, centers * scale, metric).T
    assert (lower <= truth).all() and (truth <= upper).all()
    return lower, truth, upper


def worst_rounded(d, fraction):
    """A vector STEPS long, of which all values but the last lie this far above an integer."""
    values = np.full(d - 1, np.floor(STEPS / np.sqrt(d)) - 1 + fraction)
    return np.append(values, np.sqrt(STEPS**2 - values @ values))


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("d", [2, 3, 16, 67, 400])
def test_the_bounds_hold_where_every_value_is_rounded_the_same_way(d, metric):
    vectors = np.array([sign * worst_rounded(d, fraction) for fraction in (0.49, 0.51) for sign in (1, -1)])
    lengths = [0, 1e-24, 1e-6, 0.3, 1, 1 + 1e-5, 2, 2.1, 1e3, 1e6]
    X = np.concatenate([length * vectors for length in lengths])
    checked_bounds(X, X, metric)
    for center in X:  # alone, each is the one with the largest step
        checked_bounds(X, center[None], metric)
    if d >= 16:  # These rows use up most of the room on either side, so a much closer bound would fail.
        lower, truth, upper = checked_bounds(vectors, vectors, metric)
        used = (truth - lower) / (upper - lower)
        assert used.min() < 0.15 and used.max() > (0.8 if metric == "sqeuclidean" else 0.2)


@pytest.mark.parametrize("metric", METRICS)
@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("d", [1, 2, 5, 33, 1500])
def test_the_bounds_hold_for_any_kind_of_rows(d, kind, metric):
    X = table(kind, 61, d)
    centers = X[:9] * (1 + np.logspace(-9, 1, 9)[:, None] * np.random.default_rng(d).normal(size=(9, d)))
    scale = 2.0 ** (30 - np.frexp(np.abs(X).max())[1])
    for origin in X[0], X[30], 0:
        checked_bounds(X, centers, metric, origin, scale)


@pytest.mark.parametrize("kind", [*KINDS, "worst"])
@pytest.mark.parametrize("d", [2, 5, 33, 400])
def test_the_bounds_hold_with_missing_values(d, kind):
    rng = np.random.default_rng(d)
    if kind == "worst":  # Odd integers are the farthest from the even ones that stand for them.
        vectors = [sign * worst_rounded(d, part) for part in (0, 0.49, 0.99, 1.01) for sign in (1, -1)]
        X = np.concatenate([length * np.array(vectors) for length in (0, 1e-24, 1e-6, 0.3, 1, 2, 1e3)])
    else:
        X = table(kind, 56, d)
    scale, origins = 2.0 ** (30 - np.frexp(np.abs(X).max())[1]), X[:1]
    rows = np.where(rng.random(X.shape) < rng.choice([0, 0.1, 0.9], (56, 1)), np.nan, X)
    blocks = RowBlocks(as_rows(rows).reader(), None, np.int32([0, 56]), origins, np.int32([0]), scale, True)
    lower, upper = BlockScorer(blocks, Centers(X.copy(), False, False)).bounds(0)
    truth = np.nansum((rows * scale - X[:, None] * scale) ** 2, axis=2)
    assert (lower <= truth).all() and (truth <= upper).all()
    assert kind != "worst" or d < 33 or ((truth - lower) / (upper - lower)).max() > 0.4

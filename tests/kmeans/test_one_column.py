"""The optimum of one column, on long columns and under very unequal weights."""

import numpy as np
import pytest

import fastclust as fc
from fastclust._core import routes
from fastclust._core.tuning import OneColumn

from .tables import KINDS, table
from .test_default import cheapest_cuts

COLUMNS = {
    "even": lambda n, rng: np.arange(n) * 1.0,
    "lognormal": lambda n, rng: rng.lognormal(0, 3, n),
    "equal spikes": lambda n, rng: np.arange(n) % 20 + 1e-3 * rng.random(n),
}


@pytest.mark.filterwarnings("ignore:X has only")
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("kind", [*KINDS, *COLUMNS])
def test_narrowing_keeps_the_optimum(kind, weighted, monkeypatch):
    monkeypatch.setattr(OneColumn, "LEAST_GROUPS", 16)  # for many rounds on few rows
    n, rng = 6000, np.random.default_rng(0)
    values = COLUMNS[kind](n, rng) if kind in COLUMNS else table(kind, n, 1)[:, 0]
    weights = rng.random(n) ** 8 * (rng.random(n) < 0.7) if weighted else None
    for k in (2, 30) if weighted else (1, 7):
        costs = []
        for route in "narrowed", "whole":
            with routes.forced("one column", route):
                costs.append(fc.kmeans(values, k, weights=weights, max_iter=0).cost)
        assert costs[0] == pytest.approx(costs[1], rel=1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_weights_that_vanish_in_a_sum_keep_the_optimum(seed):
    rng = np.random.default_rng(seed)
    values, weights = rng.normal(size=40), np.where(rng.random(40) < 0.5, 1, 1e-16 * rng.random(40))
    assert fc.kmeans(values, 5, weights=weights).cost == pytest.approx(cheapest_cuts(values, weights, 5))

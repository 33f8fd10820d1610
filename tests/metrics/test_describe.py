import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist, squareform

import fastclust as fc

from ..calls import clustered
from ..naive import distances as naive

PEOPLE = pd.DataFrame(
    {
        "age": [20, 24, 31, 60, 64, 99],
        "income": [1000, None, 4000, 9000, 9000, 0],
        "town": ["Bern", "Graz", "Graz", None, None, "Lyon"],
        "joined": pd.to_datetime([f"2020-01-0{day}" for day in (1, 2, 6, 1, 3, 9)]),
    },
    index=["ann", "bob", "cy", "di", "ed", "flo"],
)
SEGMENTS = [4, 4, 4, 0, 0, -1]


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array, pl.DataFrame])
@pytest.mark.parametrize(("metric", "scale"), [(None, False), ("cityblock", True), ("cosine", False)])
def test_means_radii_and_examples(form, metric, scale):
    X, labels = clustered(30_000, 5) * [1, 10, 100, 1, 1], np.random.default_rng(0).integers(-1, 7, 30_000)
    summary = fc.describe(form(X), labels, metric=metric, scale=scale, threads=3)
    assert summary.clusters.tolist() == list(range(7))
    units = X.std(axis=0) if scale else 1
    for cluster in range(7):
        rows = np.flatnonzero(labels == cluster)
        distances = cdist([X[rows].mean(axis=0) / units], X[rows] / units, metric or "euclidean")[0]
        assert summary.sizes[cluster] == len(rows)
        assert_allclose(summary.means[cluster], X[rows].mean(axis=0), rtol=1e-11)
        assert_allclose(summary.radii[cluster], distances.mean(), rtol=1e-11)
        assert summary.examples[cluster] == rows[distances.argsort()[:3]].tolist()
    assert_array_equal(
        fc.describe(form(X), labels, metric=metric, scale=scale, threads=1).radii, summary.radii
    )


@pytest.mark.parametrize("metric", [None, "gower"])
def test_a_table_with_text_times_and_gaps(metric):
    summary = fc.describe(PEOPLE, SEGMENTS, metric=metric, examples=1)
    assert summary.means.tolist() == [
        [62, 9000, None, datetime.datetime(2020, 1, 2)],
        [25, 2500, "Graz", datetime.datetime(2020, 1, 3)],
    ]
    assert summary.examples == [["di"], ["bob"]]
    assert summary.radii[0] == pytest.approx(2 if metric is None else (2 / 79 + 1 / 8) / 3)
    frame = summary.to_pandas()
    assert frame.columns.tolist() == ["size", "radius", *PEOPLE.columns, "examples"]
    assert frame.loc[4, ["size", "age", "town", "examples"]].tolist() == [3, 25, "Graz", ["bob"]]
    assert frame["age"].dtype == float
    assert str(summary).splitlines()[-1].split()[3:6] == ["25", "2,500", "Graz"]


def test_rows_with_nothing_to_measure_count_only_in_sizes_and_means():
    rows = [[None, "a"], [0, "b"], [None, "a"], [4, "c"], [None, "d"]]
    summary = fc.describe(rows, ["x", "x", "x", "x", "none"])
    assert (summary.sizes.tolist(), summary.means[1].tolist()) == ([1, 4], [2, "a"])
    assert_array_equal(summary.radii, [np.nan, 2])
    assert summary.examples == [[], [1, 3]]


def test_rows_that_lack_most_values_are_the_last_examples():
    rows = [[1, np.nan, np.nan], [0, 0, 0], [1.1, 1.1, np.nan], [2, 2, 3]]
    assert fc.describe(rows, [0] * 4, metric="gower", examples=4).examples == [[2, 3, 1, 0]]


def test_text_alone_is_measured_by_gower():
    assert fc.describe(PEOPLE[["town"]][:3], ["x"] * 3).radii == pytest.approx([1 / 3])


@pytest.mark.parametrize("metric", ["jaccard", "precomputed"])
def test_without_a_mean_the_most_central_row_is_the_centre(metric):
    X, labels = naive.rows_for("jaccard", 90, 40), np.arange(90) % 2
    square = squareform(naive.pdist(X, "jaccard"))
    summary = fc.describe(square if metric == "precomputed" else X, labels, metric=metric, examples=2)
    own = square[1::2, 1::2]
    assert summary.examples[1] == (1 + 2 * own.sum(axis=1).argsort()[:2]).tolist()
    assert summary.radii[1] == pytest.approx(own[own.sum(axis=1).argmin()].mean())
    assert summary.to_pandas().shape == (2, 3 if metric == "precomputed" else 43)


def test_places_have_their_mean_on_the_sphere():
    summary = fc.describe(np.radians([[0, 179], [0, -179]]), [0, 0], metric="haversine")
    assert_allclose(np.degrees([*abs(summary.means[0]), *summary.radii]), [0, 180, 1], atol=1e-12)


@pytest.mark.parametrize(("offset", "factor"), [(1e15, 1), (0, 1e200), (0, 1e-200)])
def test_offsets_and_sizes(offset, factor):
    summary = fc.describe(np.array([0, 1, 5, 20]) * factor + offset, [0, 0, 0, 1], examples=0)
    assert_allclose([(summary.means[:, 0] - offset) / factor, summary.radii / factor], [[2, 20], [2, 0]])


def test_a_large_table_prints_in_part_and_keeps_its_own_names():
    frame = pd.DataFrame(clustered(80, 20)).rename(columns={0: "size", 1: "two\nlines"})
    summary = fc.describe(frame, np.arange(80) // 2)
    assert len(str(summary).splitlines()) == 33
    assert summary.to_pandas()["size"].tolist() == [2] * 40


@pytest.mark.parametrize(
    ("labels", "options", "error", "message"),
    [
        ([-1] * 6, {}, ValueError, "all rows are noise"),
        (pd.Series(SEGMENTS, PEOPLE.index[::-1]), {}, ValueError, "another order"),
        (SEGMENTS, {"examples": -1}, ValueError, "examples"),
        (SEGMENTS, {"metric": "cosine"}, TypeError, "'town'.*gower"),
        (SEGMENTS, {"missing": "raise"}, ValueError, "row 'bob', column 'income'"),
    ],
)
def test_refusals(labels, options, error, message):
    with pytest.raises(error, match=message):
        fc.describe(PEOPLE, labels, **options)

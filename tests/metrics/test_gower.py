"""Gower's distance, on tables in every form."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import squareform

import fastclust as fc
from fastclust._core.threads import SERIAL
from fastclust._metrics import as_space

from ..naive import distances as naive


def customers(n, gaps=0.15, seed=0):
    """Columns as lists, with None for a missing value, and their ranges."""
    rng = np.random.default_rng(seed)
    columns = {
        "town": rng.choice(["Bern", "Graz", "Lyon", ""], n).tolist(),
        "age": rng.integers(18, 80, n).tolist(),
        "member": (rng.random(n) < 0.5).tolist(),
        "income": rng.lognormal(10, 1, n).tolist(),
        "same": [7] * n,
    }
    for name in "town", "member", "income":
        columns[name] = [None if rng.random() < gaps else value for value in columns[name]]
    incomes = [value for value in columns["income"] if value is not None]
    return columns, [None, np.ptp(columns["age"]), None, np.ptp(incomes), 0]


def listed(columns):
    return [list(row) for row in zip(*columns.values(), strict=True)]


FORMS = {
    "pandas": pd.DataFrame,
    "pandas objects": lambda columns: pd.DataFrame(columns, dtype=object),
    "pandas nullable": lambda columns: pd.DataFrame(columns).convert_dtypes(),
    "pandas categories": lambda columns: pd.DataFrame(columns).astype(
        {"town": "category", "member": "category"}
    ),
    "pandas Arrow": lambda columns: pa.table(columns).to_pandas(types_mapper=pd.ArrowDtype),
    "Polars": pl.DataFrame,
    "Polars categories": lambda columns: pl.DataFrame(columns).cast({"town": pl.Categorical}),
    "Arrow": pa.table,
    "Arrow dictionary": lambda columns: pa.record_batch(
        {**columns, "town": pa.array(columns["town"]).dictionary_encode()}
    ),
    "lists": listed,
    "objects": lambda columns: np.array(listed(columns), object),
}


@pytest.mark.parametrize("gaps", [0, 0.15])
def test_every_form_equals_the_definition(gaps):
    columns, ranges = customers(45, gaps)
    expected = squareform(naive.gower(listed(columns), listed(columns), ranges))
    for name, form in FORMS.items():
        assert_allclose(fc.pdist(form(columns), "gower"), expected, rtol=1e-14, err_msg=name)


def test_column_weights():
    (columns, ranges), w = customers(30), [0, 2, 0.3, 1e-3, 1]
    expected = squareform(naive.gower(listed(columns), listed(columns), ranges, w))
    assert_allclose(fc.pdist(pd.DataFrame(columns), "gower", w=w), expected, rtol=1e-14)


@pytest.mark.parametrize("form", [np.asarray, np.int16, sparse.csr_array, pd.DataFrame])
def test_numbers_alone_are_a_scaled_manhattan_distance(form):
    X = np.random.default_rng(0).integers(9, size=(400, 21)) * np.arange(1, 22)
    found = fc.pdist(form(X), "gower", threads=3)
    assert_allclose(found, naive.pdist(X / np.ptp(X, axis=0), "cityblock") / 21, rtol=1e-14)
    assert_array_equal(fc.pdist(X + 1e15, "gower", threads=1), found)


DAYS = [datetime.date(2020, 1, day) for day in (1, 2, 5)]


@pytest.mark.parametrize(
    "column",
    [
        pd.Series(DAYS),
        pd.Series(pd.to_datetime(DAYS)),
        pd.Series(pd.to_datetime(DAYS).tz_localize("Asia/Tokyo")),
        pd.Series(pd.to_timedelta([1, 2, 5], "D")),
        pd.Series(map(decimal.Decimal, (1, 2, 5))),
        pl.Series(DAYS),
        pa.array(DAYS),
        pl.Series([datetime.time(hour) for hour in (1, 2, 5)]),
        np.array(DAYS, "M8[D]"),
    ],
)
def test_times_are_numbers(column):
    assert_allclose(fc.pdist(column, "gower"), [0.25, 1, 0.75])


def test_trees_and_silhouettes():
    frame = pd.DataFrame(customers(400)[0])
    distances, labels = fc.pdist(frame, "gower"), np.arange(400) % 3
    for method in "single", "average":
        expected = fc.agglomerate(distances, method, "precomputed").heights
        assert_allclose(fc.agglomerate(frame, method, "gower").heights, expected, rtol=1e-12)
    expected = fc.silhouette(distances, labels, metric="precomputed")
    assert_allclose(fc.silhouette(frame, labels, metric="gower"), expected, atol=1e-14)


@pytest.mark.parametrize("form", ["pandas categories", "Polars", "Arrow"])
def test_new_rows_are_measured_in_the_fitted_ranges(form):
    (columns, ranges), (new, _) = customers(40, gaps=0), customers(9, seed=1)
    new["town"][:2], new["age"][0], new["same"][0] = ["Oslo", "Turku"], 500, 8
    expected, rows = naive.gower(listed(columns), listed(new), ranges), np.arange(49)
    later = FORMS[form](dict(reversed(new.items())))
    space = as_space(pd.DataFrame(columns), "gower", {}, queries=later)
    assert_allclose(space.block(rows[:40], rows[40:]), expected, rtol=1e-14)
    kept = as_space(pd.DataFrame(columns), "gower", {}).prototypes(np.array([30, 4]))
    assert set(kept.categories[0]) == {columns["town"][30], columns["town"][4]}
    assert_array_equal(
        kept.space_with(later, SERIAL).block([0, 1], rows[2:11]), space.block([30, 4], rows[40:])
    )


def test_a_category_may_later_be_a_number_or_missing():
    frame = pd.DataFrame({"grade": pd.Categorical([3, 5]), "town": ["Bern", "Graz"], "x": [0, 1]})
    later = pd.DataFrame({"grade": [5.0], "town": [np.nan], "x": [0]})
    assert as_space(frame, "gower", {}, queries=later).block([2], [0, 1]).tolist() == [[0.5, 0.5]]
    with pytest.raises(TypeError, match="column 'x' of queries must hold numbers"):
        as_space(frame, "gower", {}, queries=later.assign(x="far"))


@pytest.mark.parametrize(
    ("columns", "error", "message"),
    [
        ({"id": [f"c{i}" for i in range(30)], "x": range(30)}, ValueError, "column 'id' .* an id"),
        ({"x": [1, "n/a", 3]}, TypeError, "column 'x' of X mixes"),
        ({"x": [[1], [2]]}, TypeError, "column 'x' of X must hold one"),
        ({"x": [1, None, 3], "y": ["a", None, "b"]}, ValueError, "rows 0 and 1 .* share no column"),
        ({"x": [1, np.inf]}, ValueError, "infinite.*row 1, column 'x'"),
        ({"x": [-1e308, 1e308]}, ValueError, "range of column 'x'"),
        ({"x": []}, ValueError, "no rows"),
    ],
)
def test_refusals(columns, error, message):
    with pytest.raises(error, match=message):
        fc.pdist(pd.DataFrame(columns), "gower")


@pytest.mark.parametrize("form", [form for form in FORMS if form not in ("lists", "objects")])
def test_other_metrics_point_to_gower(form):
    with pytest.raises(TypeError, match=r"'town'.*metric='gower'"):
        fc.pdist(FORMS[form](customers(9)[0]))


def test_periods_are_dates():
    months = pd.DataFrame({"joined": pd.PeriodIndex(["2021-07", "2021-08", "2021-09"], freq="M")})
    assert fc.pdist(months, "gower").tolist() == [0.5, 1, 0.5]


@pytest.mark.parametrize(
    ("fitted", "new"),
    [(["3011", "8001"], [8001]), (pd.Categorical([3011, 8001]), ["8001"]), ([True, False], ["False"])],
)
def test_categories_that_come_back_as_another_type_are_refused(fitted, new):
    fitted, new = pd.DataFrame({"code": fitted}), pd.DataFrame({"code": new})
    with pytest.raises(TypeError, match=r"'code'.*convert it"):
        fc.kmedoids(fitted, 2, metric="gower").predict(new)
    with pytest.raises(TypeError, match=r"'code' of new.*convert it"):
        fc.extend_labels(fitted, [0, 1], new, metric="gower")


def test_dates_and_numbers_do_not_pass_for_each_other(tmp_path):
    dates = pd.DataFrame({"joined": pd.to_datetime(["2021-07-01", "2022-08-01", "2022-09-01"])})
    numbers = pd.DataFrame({"joined": [20210701, 20220801, 20220901]})
    for fitted, new in (dates, numbers), (numbers, dates), (dates, dates - dates.min()):
        fit = fc.kmedoids(fitted, 2, metric="gower")
        fit.save(tmp_path / "fit.npz")
        loaded = fc.load(tmp_path / "fit.npz")
        np.testing.assert_array_equal(loaded.predict(fitted), fit.labels)
        with pytest.raises(TypeError, match=r"'joined'.*convert it"):
            loaded.predict(new)

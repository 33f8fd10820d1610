"""Names decide wherever both sides have them."""

import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

import fastclust as fc
from fastclust._input.names import match_columns, match_names, refuse_other_order

from ..calls import clustered

NAMES = list("abcde")
X = clustered(60, 5)
FRAMES = {"pandas": pd.DataFrame, "Polars": pl.DataFrame, "table": pa.table, "batch": pa.record_batch}


def columns(names):
    return {name: X[:, NAMES.index(name)] if name in NAMES else ["text"] * len(X) for name in names}


@pytest.mark.parametrize("fitted_on", FRAMES.values(), ids=FRAMES)
@pytest.mark.parametrize("later", FRAMES.values(), ids=FRAMES)
def test_a_later_frame_is_matched_by_column_name(fitted_on, later):
    fit = fc.kmeans(fitted_on(columns("abcde")), 4, algorithm="lloyd", restarts=1)
    assert fit.columns == tuple(NAMES)
    assert_array_equal(fit.predict(later(columns("edzcba"))), fit.labels)
    assert_array_equal(fit.transform(later(columns("edcba"))), fit.transform(X))
    centers = fitted_on(dict(zip(NAMES, fit.centers.T, strict=True)))
    assert_array_equal(fc.assign(later(columns("edcba")), centers)[0], fit.labels)
    with pytest.raises(ValueError, match=r"lacks the fitted columns \['e'\]"):
        fit.predict(later(columns("abcd")))


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_a_column_of_vectors_is_matched_whole(frame):
    parts = {"a": X[:, 0], "vector": X[:, 1:].tolist()}
    fit = fc.kmeans(frame(parts), 4, algorithm="lloyd", restarts=1)
    assert fit.columns == ("a", "vector[0]", "vector[1]", "vector[2]", "vector[3]")
    assert_array_equal(fit.predict(frame({"id": ["x"] * 60, **dict(reversed(parts.items()))})), fit.labels)


@pytest.mark.parametrize(
    "names",
    [
        pd.interval_range(0, 3),
        pd.period_range("2020-01", periods=3, freq="M"),
        [datetime.time(hour) for hour in range(3)],
        [decimal.Decimal(text) for text in ("0.1", "0.2", "0.3")],
    ],
)
def test_names_that_a_file_keeps_as_text(names):
    frame = pd.DataFrame(X[:, :3], columns=names)
    assert_array_equal(match_columns(frame, tuple(map(str, names))[::-1]), X[:, 2::-1])


def test_matching_names():
    def match(present, wanted):
        return match_names(present, wanted, "the rows of X", "the tree")

    assert match(pd.Index(list("bca")), list("abc")).tolist() == [2, 0, 1]
    assert match(pd.Index([2, 0, 1]), pd.RangeIndex(3)).tolist() == [1, 2, 0]
    for present, wanted in (None, "abc"), ("aab", "aab"), (range(3), "abc"), ("abc", range(3)):
        assert match(present, wanted) is None
    with pytest.raises(ValueError, match=r"lack \['d'\]"):
        match("abc", "abd")
    with pytest.raises(ValueError, match="names repeat"):
        match("aab", "aba")


def test_only_names_that_contradict_positions_are_refused():
    for own, names in ("abc", "abc"), (range(3), [7, 1, 0]), ("abc", "xyz"), ([np.nan, 1], [np.nan, 1]):
        refuse_other_order(pd.Index(list(own)), tuple(names), "weights")
    for own, names in ("abc", "acb"), (range(3), [2, 1, 0]), ("aab", "aba"), ("abc", "bcd"):
        with pytest.raises(ValueError, match="another order"):
            refuse_other_order(pd.Index(list(own)), tuple(names), "weights")

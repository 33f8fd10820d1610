import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist

import fastclust as fc

from ..calls import clustered


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
@pytest.mark.parametrize("d", [2, 40])
@pytest.mark.parametrize(("metric", "scale"), [("euclidean", True), ("cosine", False), ("canberra", False)])
def test_each_row_gets_the_label_of_the_nearest(metric, scale, d, form):
    X, new = np.split(clustered(2300, d) * np.logspace(0, 3 * scale, d), [2000])
    labels, units = np.arange(2000) - 1, X.std(axis=0) if scale else 1
    distances = cdist(new / units, X / units, metric)
    limit = np.median(distances.min(axis=1))
    expected = np.where(distances.min(axis=1) > limit, -1, labels[distances.argmin(axis=1)])
    found = fc.extend_labels(form(X), labels, form(new), metric=metric, scale=scale, max_distance=limit)
    assert_array_equal(found, expected)


def test_ties_go_to_the_first_row_and_the_limit_is_within():
    assert fc.extend_labels([4, 0, 4], [7, 8, 9], [2, 4, 6, 6.5], max_distance=2).tolist() == [7, 7, 7, -1]


@pytest.mark.parametrize(
    "labels", [["a", "b"], pd.Categorical(["a", "b"]), np.uint8([0, 255]), [False, True]]
)
def test_labels_of_any_type_leave_room_for_noise(labels):
    assert fc.extend_labels([0, 9], labels, [8, 1]).tolist() == [labels[1], labels[0]]
    assert fc.extend_labels([0, 9], labels, [8, 99], max_distance=5).tolist() == [labels[1], -1]


def test_a_mixed_table_is_matched_by_name():
    X = pd.DataFrame({"age": [20, 30, 60], "town": ["Bern", "Graz", "Graz"]}, ["ann", "bob", "cy"])
    new = pl.DataFrame({"id": [1, 2, 3], "town": ["Graz", None, "Oslo"], "age": [21, 21, 58]})
    assert fc.extend_labels(X, [0, 1, 2], new, metric="gower").tolist() == [1, 0, 2]
    with pytest.raises(ValueError, match=r"new lacks the fitted columns \['age'\]"):
        fc.extend_labels(X, [0, 1, 2], new.drop("age"), metric="gower")
    with pytest.raises(ValueError, match="another order"):
        fc.extend_labels(X, pd.Series([0, 1, 2], ["bob", "ann", "cy"]), new, metric="gower")


@pytest.mark.parametrize(
    ("new", "options", "message"),
    [
        ([np.nan], {}, "new has a missing value"),
        ([[1, 2]], {}, "new has 2 columns, but X has 1"),
        (None, {}, "new must be"),
        ([1], {"max_distance": -1}, "max_distance"),
        ([1], {"metric": "precomputed"}, "new cannot be measured"),
    ],
)
def test_refusals(new, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        fc.extend_labels([0, 1, 2], [0, 0, 1], new, **options)

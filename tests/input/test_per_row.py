"""Weights and labels, in every call that takes them."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import fastclust as fc

from ..calls import bits, clustered

FRAME = pd.DataFrame(clustered(40, 3), [f"r{i}" for i in range(40)])
COUNTS = 1 + np.arange(40) % 3
CENTERS = FRAME.to_numpy()[:2]
WEIGHED = {
    "kmeans": lambda weights: fc.kmeans(FRAME, 2, weights=weights, algorithm="lloyd", restarts=1).centers,
    "elbow": lambda weights: fc.elbow(FRAME, [1, 2, 3], weights=weights).costs,
    "seed_centers": lambda weights: fc.seed_centers(FRAME, 2, weights=weights),
    "cost": lambda weights: fc.cost(FRAME, CENTERS, weights=weights),
    "update_centers": lambda weights: fc.update_centers(FRAME, COUNTS - 1, 3, weights=weights),
    "agglomerate": lambda weights: fc.agglomerate(FRAME, "ward", weights=weights).matrix,
    "single": lambda weights: fc.agglomerate(FRAME, weights=weights, scale=True).matrix,
    "linkage": lambda weights: fc.linkage(FRAME, "average", weights=weights),
}
LABELLED = {
    "update_centers": lambda labels: fc.update_centers(FRAME, labels, 4),
    "silhouette": lambda labels: fc.silhouette(FRAME, labels),
    "describe": lambda labels: fc.describe(FRAME, labels).means,
}
FORMS = [
    COUNTS.tolist(),
    COUNTS.astype(object),
    pd.Series(COUNTS),
    pd.Series(COUNTS, FRAME.index, "Int64"),
    pd.Series(COUNTS, FRAME.index, object),
    pd.array(COUNTS, "int8[pyarrow]"),
    pl.Series(COUNTS),
    pa.array(COUNTS),
]


@pytest.mark.parametrize("call", [*WEIGHED.values(), *LABELLED.values()], ids=[*WEIGHED, *LABELLED])
def test_any_form_serves_but_no_series_in_another_order(call):
    assert bits(map(call, FORMS)) == bits([call(COUNTS)]) * len(FORMS)
    with pytest.raises(ValueError, match=r"another order: 'r39' stands where X has 'r0'.*loc\[X.index\]"):
        call(pd.Series(COUNTS, FRAME.index)[::-1])
    with pytest.raises(ValueError, match="row 'r0'"):
        call(pd.array([None, *COUNTS[1:]], "Int64"))


def test_a_column_of_vectors_is_no_vector_of_distances():
    rows = FRAME.to_numpy()[:6]
    for column in pd.Series(list(rows)), pl.Series(rows), pa.array(rows.tolist()):
        assert bits([fc.linkage(column)]) == bits([fc.linkage(rows)])


def test_ward_under_cosine_advises_unit_rows():
    with pytest.raises(ValueError, match=r"norm\(X, axis=1"):
        fc.agglomerate(FRAME, "ward", "cosine")

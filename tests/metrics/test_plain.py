"""Calls on a few rows skip the usual checks. They must give the same bits, and the same refusals."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_array_equal

import fastclust as fc
from fastclust._kernels.plain import plain_source
from fastclust._metrics import RECIPES
from fastclust._metrics.catalog import METRICS

from ..naive import distances as naive

PLAIN_METRICS = sorted(RECIPES.keys() & METRICS.keys())
CALLS = {
    "pdist": fc.pdist,
    "linkage": lambda X, metric: fc.linkage(X, "average", metric),
    "mst": lambda X, metric: np.column_stack(fc.mst(X, metric)),
}


class Checked(np.ndarray):
    """An array that is not plain."""


def outcome(call, X, metric):
    try:
        return call(X, metric).tobytes()
    except (TypeError, ValueError) as error:
        return repr(error)


@pytest.mark.parametrize("metric", PLAIN_METRICS)
@pytest.mark.parametrize(("n", "d"), [(2, 2), (31, 9), (192, 3), (9, 300)])
def test_same_bits_as_after_the_checks(metric, n, d):
    X = naive.rows_for(metric, n, d)
    assert plain_source(X, metric, RECIPES) is not None
    assert plain_source(X.view(Checked), metric, RECIPES) is None
    for call in CALLS.values():
        assert_array_equal(call(X, metric), call(X.view(Checked), metric))


@given(
    arrays(
        float,
        st.tuples(st.integers(1, 12), st.integers(1, 5)),
        elements=st.sampled_from([0, 1, -1, 2, 0.1, 5e-324, 1e-200, 1e49, 1e200, np.nan]),
        fill=st.sampled_from([0, 1, 3.7]),
    ),
    st.sampled_from(PLAIN_METRICS),
    st.sampled_from(list(CALLS.values())),
)
def test_same_outcome_on_any_values(X, metric, call):
    expected = outcome(call, X.view(Checked), metric)
    assert outcome(call, X, metric) == outcome(call, X.tolist(), metric) == expected


@pytest.mark.parametrize(
    "rows",
    [
        [[1, 2.5], [3, 4], [2**53 + 1, 0]],
        [[1, 2], [3, 4], [10**400, 0]],
        [[1, 2], [3, 4], [5]],
        [[1, 2], [3, 4], 5],
        [[1, 2], (3, 4), [True, np.float32(0.1)]],
        [[1, 2], [3, None], [5, 6]],
        [[1, 2], [3, "4"], [5, 6]],
        [[1, 2], np.ma.array([3, 4], mask=[0, 1]), [5, 6]],
        [[[1, 2]], [[3, 4]]],
        [1, 2, [3]],
        [1, 2, 4],
        [[], []],
    ],
)
@pytest.mark.parametrize("call", CALLS)
def test_a_list_has_the_outcome_of_a_tuple(rows, call):
    assert outcome(CALLS[call], rows, "cityblock") == outcome(CALLS[call], tuple(rows), "cityblock")


def test_unaligned_rows():
    X = naive.rows_for("euclidean", 9, 3)
    unaligned = np.frombuffer(b"." + X.tobytes(), offset=1).reshape(X.shape)
    assert_array_equal(fc.linkage(unaligned), fc.linkage(X))

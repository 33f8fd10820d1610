"""Each filter's error bound, on rows that are built to strain it."""

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st

from fastclust._core.threads import SERIAL
from fastclust._input.forms import as_rows
from fastclust._kernels.filters.filter import Codes, Panels
from fastclust._kernels.filters.filter_sparse import SparseFilter
from fastclust._neighbors.filters import Frame, fill_panels, find_frame, new_filter, serving_filters
from fastclust._neighbors.principal import PrincipalAxes, has_axes

from .kmeans.tables import KINDS, center_counts, column_counts, seeds, table

FILTERS = [*serving_filters(1), "float64 manhattan", "sparse", "sparse manhattan"]


def slack_left(name, queries, references, frame):
    """Asserts the bound, and gives the widest interval as a share of the largest distance."""
    manhattan, k = name.endswith("manhattan"), len(references)
    if name.startswith("sparse"):
        reader = as_rows(sp.csr_array(queries)).reader()
        filter = SparseFilter(reader, k, frame.scale, manhattan)
    elif name == "principal":
        axes = PrincipalAxes(lambda rows: queries[rows].astype(float), len(queries), frame)
        reader, filter = as_rows(queries).reader(), axes.filter(32)
    else:
        reader, filter = as_rows(queries).reader(), new_filter(name.split()[0], frame, manhattan)
    panels = fill_panels(Panels(filter, as_rows(references).reader(), np.arange(k, dtype=np.int32)), SERIAL)
    differences = queries[:, None].astype(np.longdouble) - references
    truth = np.abs(differences).sum(axis=2) if manhattan else np.sqrt(np.square(differences).sum(axis=2))
    least, most = np.stack([panels.limits(Codes(filter, reader), i) for i in range(len(queries))], axis=1)
    assert (least <= truth).all() and (truth <= most).all()
    return (most - least).max() / max(truth.max(), 1e-300)


@pytest.mark.parametrize("name", FILTERS)
@given(st.sampled_from(KINDS), column_counts | st.just(1500), center_counts, st.booleans(), seeds)
def test_the_bound_holds_for_equal_and_nearly_equal_rows_of_any_kind(name, kind, d, k, single, seed):
    rng = np.random.default_rng(seed)
    X = table(kind, 8, d, seed).astype(np.float32 if single else float)
    if name.startswith("sparse"):
        X[:, 1:] *= rng.random((8, d - 1)) < 0.4
    references = X[np.arange(k) % 8] * (1 + 1e-3 * rng.normal(size=(k, d)) * (np.arange(k) > 3)[:, None])
    frame = find_frame(lambda rows: X[rows].astype(float), 8, np.abs(X).max())
    slack = slack_left(name, X, references, frame)
    if kind == "blobs":  # and it is of some use
        assert slack < (0.25 if name == "int8" else 0.1)


@pytest.mark.parametrize("name", FILTERS)
@pytest.mark.parametrize("d", [2, 31, 64, 65, 128, 1000, 2**15])
def test_the_bound_holds_where_all_roundings_pull_one_way(name, d):
    """Equal values fill the integer sums, and round alike. Each is tried just off the middle of two steps."""
    columns = np.arange(d)
    shapes = [np.ones(d), columns % 4 < 2, columns < 64, (-1.0) ** columns, columns % 64 < 4, columns == 0]
    rows = [sign * shape for shape in shapes for sign in (1.0, -1.0)]
    for largest in 90, 127, 32000:
        for fraction in 0.499, 0.501:
            rows.append(np.where(columns == 0, 1, (largest // 9 + fraction) / largest))
            rows.append(np.where(columns == 0, 1, fraction / largest))
    rows += [np.full(d, 1 + 2.0**-24 * halves) for halves in (0.99, 1.01)]
    rows += [np.full(d, size) for size in (0, 1e-23, 1e-19, 0.99e12, 1e13)]  # that underflow, or are clamped
    X = np.array(rows)[:: 1 if d < 2**15 else 3]
    slack_left(name, X, X, Frame(np.zeros(d), 1.0))


@pytest.mark.skipif(not has_axes(64), reason="this CPU variant has no int8 filter")
@given(st.sampled_from(KINDS), st.sampled_from([64, 67, 130]), st.sampled_from([5, 28, 29, 60]), seeds)
def test_the_principal_bound_holds_even_where_the_axes_leave_no_remainder(kind, d, rank, seed):
    rng = np.random.default_rng(seed)
    X = table(kind, 40, rank, seed) @ np.linalg.qr(rng.normal(size=(d, rank)))[0].T
    references = X * (1 + 10.0 ** rng.integers(-9, 0, (40, 1)) * rng.normal(size=X.shape))
    slack_left("principal", X, references, find_frame(lambda rows: X[rows], 40, np.abs(X).max()))

"""fastclust.hierarchy against SciPy's own functions."""

import inspect
import itertools
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from scipy.cluster import hierarchy as scipy
from scipy.spatial.distance import pdist, squareform

from fastclust import hierarchy

METHODS = "single", "complete", "average", "weighted", "ward", "centroid", "median"
X = np.random.default_rng(0).normal(size=(45, 3))
TIED = np.random.default_rng(1).integers(0, 5, (45, 2))


def chain(n):
    Z = np.c_[np.arange(1, n), np.arange(n - 1, 2 * n - 2), np.arange(1, n), np.arange(2, n + 1)].astype(
        float
    )
    Z[0, :2] = 0, 1
    return Z


@pytest.mark.parametrize("name", scipy.__all__)
def test_each_name_takes_scipys_arguments(name):
    ours, theirs = getattr(hierarchy, name), getattr(scipy, name)
    assert name in hierarchy.__all__
    assert pickle.loads(pickle.dumps(ours)) is ours
    expected = [(p.name, p.default) for p in inspect.signature(theirs).parameters.values()]
    assert [(p.name, p.default) for p in inspect.signature(ours).parameters.values()][
        : len(expected)
    ] == expected


@pytest.mark.parametrize("method", METHODS)
def test_linkages_and_what_is_read_from_them(method):
    Z = scipy.linkage(X, method)
    for y in X, pdist(X), X.tolist(), X.astype(object), pd.DataFrame(X):
        np.testing.assert_allclose(getattr(hierarchy, method)(y), Z)
    np.testing.assert_allclose(hierarchy.linkage(X, method, preserve_input=False), Z)
    np.testing.assert_allclose(hierarchy.linkage_vector(X, method), Z)
    np.testing.assert_array_equal(hierarchy.leaves_list(Z), scipy.leaves_list(Z), strict=True)
    np.testing.assert_array_equal(hierarchy.cophenet(Z), scipy.cophenet(Z))
    assert hierarchy.cophenet(Z, pdist(X))[0] == pytest.approx(scipy.cophenet(Z, pdist(X))[0])
    for options in {"t": 1}, {"t": 4, "criterion": "maxclust", "metric": "cityblock"}:
        expected = scipy.fclusterdata(X, method=method, **options)
        np.testing.assert_array_equal(hierarchy.fclusterdata(X, method=method, **options), expected)

    def path(Z):
        return np.linalg.norm(np.diff(X[scipy.leaves_list(Z)], axis=0), axis=1).sum()

    ours, theirs = hierarchy.optimal_leaf_ordering(Z, X), scipy.optimal_leaf_ordering(Z, X)
    assert path(ours) <= path(theirs) + 1e-12
    np.testing.assert_array_equal(ours[-1], theirs[-1])
    np.testing.assert_allclose(hierarchy.linkage(X, method, optimal_ordering=True), ours)


@pytest.mark.parametrize(
    ("metric", "name", "value"),
    [("minkowski", "p", 3), ("seuclidean", "V", [1, 2, 3]), ("mahalanobis", "VI", np.eye(3))],
)
def test_the_extra_argument_of_fastcluster(metric, name, value):
    expected = scipy.single(pdist(X, metric, **{name: value}))
    np.testing.assert_allclose(hierarchy.linkage_vector(X, "single", metric, value), expected)


def test_a_square_distance_matrix_gets_a_warning_at_the_callers_line():
    square = squareform(pdist(X))
    with pytest.warns(scipy.ClusterWarning) as caught:
        Z = hierarchy.ward(square)
        hierarchy.optimal_leaf_ordering(hierarchy.linkage(square), square)
    assert [warning.filename for warning in caught] == [__file__] * 3
    np.testing.assert_allclose(Z, scipy.ward(pdist(square)))


@pytest.mark.parametrize("y", [[], [[1.0, 2.0]], np.zeros((2, 2, 2)), [1.0, 2.0], [1.0, np.nan, 2.0]])
def test_what_scipy_refuses_is_refused(y):
    with pytest.raises(ValueError):
        hierarchy.linkage(y)


@pytest.mark.parametrize("rows", [X, TIED])
@pytest.mark.parametrize("method", ["single", "complete", "ward"])
def test_cut_tree(rows, method):
    Z = scipy.linkage(rows, method)
    for options in {}, {"n_clusters": 3}, {"n_clusters": [45, 0, 7]}, {"height": [0, 1, 1.5, 99]}:
        np.testing.assert_array_equal(
            hierarchy.cut_tree(Z, **options), scipy.cut_tree(Z, **options), strict=True
        )


def test_cut_tree_gives_the_counts_asked_for_under_inversions_and_in_any_order():
    counts = [*range(1, 46)]
    labels = hierarchy.cut_tree(scipy.centroid(X), counts)
    assert [len(set(column)) for column in labels.T] == counts


def test_matrices_without_sizes_or_with_an_infinite_height_are_read():
    Z = scipy.average(X)
    Z[-1, 2] = np.inf
    loose = Z * [1, 1, 1, 0]
    np.testing.assert_array_equal(hierarchy.leaves_list(loose), scipy.leaves_list(Z))
    np.testing.assert_array_equal(hierarchy.cophenet(loose), scipy.cophenet(Z))
    for broken in Z[1:], Z[:, :3], Z[:0], [[0, 5, 1, 2]]:
        with pytest.raises(ValueError):
            hierarchy.leaves_list(broken)


@pytest.mark.parametrize("Z", [scipy.ward(X), scipy.centroid(X), scipy.single(TIED), chain(9)])
def test_the_dictionary_is_scipys(Z):
    truncations = [
        {},
        *({"truncate_mode": mode, "p": p} for mode in ("lastp", "level") for p in (0, 1, 2, 6, 99)),
    ]
    sorts = [{}, *({key: way} for key in ("count_sort", "distance_sort") for way in (True, "descending"))]
    others = [
        {"color_threshold": 0, "show_leaf_counts": False},
        {"color_threshold": 1.1, "labels": [f"row {i}" for i in range(len(Z) + 1)]},
        {"leaf_label_func": hex, "link_color_func": lambda node: f"C{node % 7}"},
    ]
    for options in itertools.starmap(lambda a, b: a | b, itertools.product(truncations, sorts + others)):
        assert hierarchy.dendrogram(Z, no_plot=True, **options) == scipy.dendrogram(
            Z, no_plot=True, **options
        )


@pytest.mark.parametrize("orientation", ["top", "bottom", "left", "right"])
@pytest.mark.parametrize(
    "options", [{"no_labels": True}, {"truncate_mode": "lastp", "p": 22, "show_contracted": True}]
)
def test_the_picture_is_scipys(orientation, options):
    def pixels(module):
        canvas = FigureCanvasAgg(Figure((4, 4), 40))
        module.dendrogram(scipy.ward(X), orientation=orientation, ax=canvas.figure.add_subplot(), **options)
        canvas.draw()
        return np.asarray(canvas.buffer_rgba(), int)

    assert abs(pixels(hierarchy) - pixels(scipy)).max() <= 2  # marks blend in another order


def test_a_palette_a_deep_tree_and_labels_that_look_like_formulas():
    hierarchy.set_link_color_palette(["red"])
    try:
        drawn = hierarchy.dendrogram(chain(5000), no_plot=True)
    finally:
        hierarchy.set_link_color_palette(None)
    assert set(drawn["color_list"]) == {"red", "C0"}
    assert drawn["leaves"] == [*range(4999, 1, -1), 0, 1]
    ax = Figure().add_subplot()
    hierarchy.dendrogram(chain(2), labels=pd.Series([r"$\no$", "$5 to $6"]), ax=ax)
    FigureCanvasAgg(ax.figure).draw()
    assert [label.get_text() for label in ax.get_xticklabels()] == [r"$\no$", "$5 to $6"]


@pytest.mark.parametrize("column", [pd.Series(list(X)), pl.Series(X), pa.array(X.tolist())])
def test_a_column_of_vectors_holds_rows_and_not_distances(column):
    for link in hierarchy.linkage, hierarchy.linkage_vector:
        np.testing.assert_allclose(link(column, "ward"), scipy.linkage(X, "ward"))
    assert (hierarchy.fclusterdata(column, 3, "maxclust") == scipy.fclusterdata(X, 3, "maxclust")).all()

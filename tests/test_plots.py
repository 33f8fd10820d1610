import io

import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

import fastclust as fc
from fastclust._plot.style import GREY

from .naive.dendrogram import chain_matrix, random_matrix

NAMES = ["$5 to $9", r"$\nonsense{$", "Zoë (b): 'x'", "_"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture
def ax():
    return Figure(figsize=(4, 3), dpi=50).subplots()


def rendered(drawn):
    drawn.figure.savefig(io.BytesIO(), format="raw", dpi=30)
    return drawn


def texts(labels):
    return [label.get_text() for label in labels]


def branch_colors(ax):
    return {tuple(color) for color in ax.collections[0].get_colors()} - {GREY}


def blobs(n, d, k):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n, d)) + 30 * rng.normal(size=(k, d))[np.arange(n) % k]


def test_tree_has_scipys_geometry(ax):
    matrix = random_matrix(30, np.random.default_rng(0))
    assert fc.Dendrogram(matrix).plot(ax=ax) is ax
    expected = hierarchy.dendrogram(matrix, no_plot=True)
    corners = zip((np.ravel(expected["icoord"]) - 5) / 10, np.ravel(expected["dcoord"]), strict=True)
    drawn = {tuple(point) for line in ax.collections[0].get_segments()[::2] for point in line}
    assert drawn == set(corners)
    assert texts(ax.get_xticklabels()) == expected["ivl"]
    assert not plt.get_fignums()


@pytest.mark.parametrize(("cut", "clusters"), [({}, 3), ({"k": 5}, 5), ({"height": 15}, 3)])
def test_tree_colours_its_clusters_and_draws_the_cut(ax, cut, clusters):
    tree = fc.agglomerate(np.arange(12) % 3 * 100 + np.arange(12) ** 1.1)
    tree.plot(**cut, ax=ax)
    assert len(branch_colors(ax)) == clusters
    assert_array_equal(tree.cut(height=ax.lines[0].get_ydata()[0]), tree.cut(**cut))


def test_names_stay_text():
    frame = pd.DataFrame(blobs(4, 4, 4), NAMES, NAMES)
    tree = fc.agglomerate(frame)
    assert texts(rendered(tree.plot()).get_xticklabels()) == [NAMES[leaf] for leaf in tree.leaves()]
    assert sorted(texts(rendered(fc.heatmap(frame)).axes[0].get_yticklabels())) == sorted(NAMES)
    assert rendered(fc.kmeans(frame[NAMES[:2]], 2).plot(frame)).get_ylabel() == NAMES[1]


def test_a_deep_tree_is_condensed(ax):
    rendered(fc.Dendrogram(chain_matrix(200_000)).plot(max_leaves=3, ax=ax))
    assert texts(ax.get_xticklabels()) == ["(199,998)", "199998", "199999"]


def test_stray_rows_do_not_hide_the_clusters(ax):
    values = np.concatenate([np.arange(100), 102 + np.arange(100), 210 + 10 * np.arange(200) ** 2])
    fc.agglomerate(values).plot(2, min_size=60, ax=ax)
    assert texts(ax.get_xticklabels()) == ["(100)", "(100)"]
    assert len(branch_colors(ax)) == 2


@pytest.mark.parametrize("n", [1, 2, 1500])
def test_trees_of_no_height(ax, n):
    rendered(fc.agglomerate(np.zeros((n, 2)), "ward").plot(ax=ax))
    assert len(ax.get_xticks()) == min(n, 80)


def test_elbow_marks_its_suggestion(ax):
    result = fc.elbow(blobs(300, 2, 3), range(1, 9))
    assert rendered(result.plot(ax=ax)) is ax
    assert_array_equal(ax.lines[0].get_ydata(), result.costs)
    assert ax.get_title() == "suggested k = 3"
    assert fc.elbow(blobs(2000, 2, 1), range(1, 9)).plot().get_title() == "no k stands out"


@pytest.mark.parametrize("metric", ["sqeuclidean", "euclidean", "manhattan", "cosine"])
def test_each_row_lies_in_the_cell_of_its_colour(ax, metric):
    X = blobs(200, 2, 3)
    fit = fc.kmeans(X, 3, metric=metric)
    assert rendered(fit.plot(X, ax=ax)) is ax
    points, centers = ax.collections
    assert_array_equal(centers.get_offsets(), fit.centers)
    cells, (left, right, bottom, top) = ax.images[0].get_array(), ax.images[0].get_extent()
    across, up = ((X - (left, bottom)) / (right - left, top - bottom) * len(cells)).astype(int).T
    assert_allclose(cells[up, across, :3], points.get_facecolors()[:, :3])


def test_the_projection_of_three_centres_keeps_their_distances(ax):
    X = blobs(300, 40, 3)
    fit = fc.kmeans(X, 3)
    assert_allclose(pdist(fit.plot(X, ax=ax).collections[1].get_offsets()), pdist(fit.centers), rtol=1e-4)


@pytest.mark.parametrize("metric", ["sqeuclidean", "cosine"])
@pytest.mark.parametrize("form", [sparse.csr_array, lambda X: da.from_array(X, (70, 3))])
def test_other_forms_give_the_same_picture(form, metric):
    X = blobs(200, 5, 4)
    fit = fc.kmeans(X, 4, metric=metric)
    assert_allclose(*(fit.plot(rows).collections[0].get_offsets() for rows in (form(X), X)), atol=1e-9)


@pytest.mark.parametrize(("n", "d", "k"), [(1, 1, 1), (1, 2, 1), (1, 3, 1), (50, 1, 3), (50_000, 3, 2)])
def test_fits_of_any_shape(ax, n, d, k):
    X = blobs(n, d, k)
    rendered(fc.kmeans(X, k).plot(X, ax=ax))
    assert np.isfinite(ax.collections[0].get_offsets()).sum() == 2 * min(n, 20_000)


def test_heatmap_orders_values_and_names_by_both_trees():
    frame = pd.DataFrame(blobs(12, 5, 3), list("abcdefghijkl"), list("vwxyz"))
    table, left = rendered(fc.heatmap(frame, "complete", "correlation", k=3)).axes[:2]
    rows, columns = texts(table.get_yticklabels()), texts(table.get_xticklabels())
    assert_array_equal(table.images[0].get_array(), frame.loc[rows, columns])
    for names, X in (rows, frame), (columns, frame.T):
        tree = fc.agglomerate(X, "complete", "correlation").reorder(X, "correlation")
        assert names == list(X.index[tree.leaves()])
    assert len(branch_colors(left)) == 3


def test_heatmap_with_missing_values_and_a_given_tree():
    X, figure = blobs(6, 5, 2), Figure()
    X[1, 1] = np.nan
    tree = fc.Dendrogram(chain_matrix(6), list("abcdef"))
    assert fc.heatmap(X, row_tree=tree, missing="pairwise", figure=figure) is figure
    assert texts(rendered(figure).axes[0].get_yticklabels()) == tree.names
    assert figure.axes[0].images[0].get_array().mask.sum() == 1


@pytest.mark.parametrize("index", [list("dbfaec"), range(6)])
def test_heatmap_matches_given_trees_by_name(index):
    frame = pd.DataFrame(blobs(6, 4, 2), index, list("zxwy"))
    trees = {"row_tree": fc.agglomerate(frame), "column_tree": fc.agglomerate(frame.T)}
    table = fc.heatmap(frame.iloc[::-1].sort_index(axis=1), **trees).axes[0]
    expected = frame.iloc[trees["row_tree"].leaves(), trees["column_tree"].leaves()]
    assert_array_equal(table.images[0].get_array(), expected)
    assert texts(table.get_yticklabels()) == list(map(str, expected.index))
    assert texts(table.get_xticklabels()) == list(expected.columns)
    with pytest.raises(ValueError, match="columns of X cannot be matched to column_tree"):
        fc.heatmap(frame.rename(columns={"x": "v"}), **trees)


def test_heatmap_of_a_large_table_says_that_it_shows_a_sample():
    table = fc.heatmap(blobs(50_000, 3, 3), "ward").axes[0]
    assert table.get_ylabel() == "8,000 of 50,000 rows"
    assert table.images[0].get_array().shape == (8000, 3)


def test_refusals_open_no_figure():
    X = np.array([[1, 2, 5], [1, 3, 2], [1, 7, 4]])
    with pytest.raises(ValueError, match=r"tree of the columns.*row 0"):
        fc.heatmap(X, metric="correlation")
    with pytest.raises(ValueError, match="row_tree has 5 leaves, but X has 3 rows"):
        fc.heatmap(X, row_tree=chain_matrix(5))
    with pytest.raises(ValueError, match="columns"):
        fc.kmeans(X, 2).plot(X[:, :2])
    with pytest.raises(ValueError, match="max_leaves"):
        fc.agglomerate(X).plot(max_leaves=1)
    assert not plt.get_fignums()

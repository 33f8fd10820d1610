import io
from itertools import groupby

import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist

import fastclust as fc
from fastclust._plot.style import GREY, cluster_colors

from .naive.dendrogram import chain_matrix, random_matrix

NAMES = ["$5 to $9", r"$\nonsense{$", "Zoë (b): 'x'", "_"]


@pytest.fixture(autouse=True)
def close_figures():
    plt.close("all")  # examples in docstrings leave theirs open
    yield
    plt.close("all")


@pytest.fixture
def ax():
    return Figure(figsize=(4, 3), dpi=50).subplots()


def rendered(drawn):
    drawn.figure.savefig(io.BytesIO(), format="raw", dpi=30)
    return drawn


def table_of(picture):
    return rendered(picture).figure.axes[0]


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


@pytest.mark.parametrize(
    ("side", "way"), [("top", (0, 1)), ("bottom", (0, -1)), ("left", (-1, 0)), ("right", (1, 0))]
)
def test_the_root_lies_on_the_side_asked_for(ax, side, way):
    tree = fc.Dendrogram([[0, 1, 1, 2], [2, 3, 2, 3]], list("abc"))
    rendered(tree.plot(2, orientation=side, ax=ax))
    stem = ax.transData.transform(ax.collections[0].get_segments()[0])
    assert tuple(np.sign(stem[1] - stem[0])) == way
    names = ax.get_yticklabels() if way[0] else ax.get_xticklabels()
    assert texts(names) == ["c", "a", "b"]
    assert np.dot(names[0].get_window_extent().p0 - stem[0], way) < 0


@pytest.mark.parametrize("cut", [{"k": 7}, {"k": 150}, {"max_size": 40}, {"height": 0.3, "min_size": 8}])
def test_a_condensed_tree_keeps_the_colour_and_number_of_each_cluster(ax, cut):
    tree = fc.agglomerate(blobs(1000, 2, 3), "average")
    labels, ax = tree.cut(**cut), tree.plot(**cut, ax=ax)
    in_order = pd.unique(labels[tree.leaves()])
    in_order = in_order[in_order >= 0]
    lines, colors = np.array(ax.collections[0].get_segments()), ax.collections[0].get_colors()
    stems = np.flatnonzero(lines[:, 0, 1] == 0)
    tips = colors[stems[lines[stems, 0, 0].argsort()]]
    tips = tips[(tips != GREY).any(axis=1)]
    runs = [[key for key, _ in groupby(map(tuple, rgba))] for rgba in (tips, cluster_colors(in_order))]
    assert runs[0] == runs[1]
    tags = sorted(ax.texts, key=lambda tag: tag.xy)
    assert texts(tags) == list(map(str, in_order)) * (len(in_order) <= 60)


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
    assert sorted(texts(table_of(fc.heatmap(frame)).get_yticklabels())) == sorted(NAMES)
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
    assert_array_equal(ax.figure.axes[1].lines[0].get_ydata(), result.silhouettes)
    assert texts(ax.texts) == [str(k) for k, _ in result.candidates]
    assert texts(ax.get_xticklabels()) == list("12345678")
    assert all(text.replace(",", "").isdigit() for text in texts(ax.get_yticklabels()))
    assert fc.elbow(blobs(2000, 2, 1), range(1, 9)).plot().get_title() == "no k stands out"


@pytest.mark.parametrize("metric", ["sqeuclidean", "euclidean", "manhattan", "cosine"])
def test_each_row_lies_in_the_cell_of_its_colour(ax, metric):
    X = blobs(200, 2, 3)
    fit = fc.kmeans(X, 3, metric=metric)
    assert rendered(fit.plot(X, ax=ax)) is ax
    points, centers = ax.collections
    assert_array_equal(centers.get_offsets(), fit.centers)
    assert {tag.get_text(): tag.xy for tag in ax.texts} == {
        str(i): tuple(c) for i, c in enumerate(fit.centers)
    }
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
    picture = rendered(fc.heatmap(frame, "complete", "correlation", k=3))
    table, left = picture.figure.axes[:2]
    rows, columns = texts(table.get_yticklabels()), texts(table.get_xticklabels())
    assert_array_equal(table.images[0].get_array(), frame.loc[rows, columns])
    for names, X, drawn in (rows, frame, picture.row_tree), (columns, frame.T, picture.column_tree):
        tree = fc.agglomerate(X, "complete", "correlation").reorder(X, "correlation")
        assert names == list(X.index[tree.leaves()])
        assert drawn.to_newick() == tree.to_newick()
    assert_array_equal(frame.iloc[picture.rows, picture.columns], frame.loc[rows, columns])
    assert len(branch_colors(left)) == 3
    strip, labels = picture.figure.axes[-1], picture.row_tree.cut(3)[picture.rows]
    assert {tag.get_text(): tag.xy[1] for tag in strip.texts} == pytest.approx(
        {str(label): (np.flatnonzero(labels == label).mean() + 0.5) / 12 for label in range(3)}
    )


def test_heatmap_cuts_by_height():
    picture = fc.heatmap([[0, 0], [1, 0], [10, 0], [30, 0]], height=5)
    assert sorted(texts(picture.figure.axes[-1].texts)) == ["0", "1", "2"]


@pytest.mark.parametrize(("standardize", "axis"), [("rows", 1), ("columns", 0)])
def test_heatmap_shows_and_clusters_z_scores(standardize, axis):
    X = blobs(9, 6, 3) * 10.0 ** np.arange(6)
    X[2, 3] = np.nan
    expected = stats.zscore(X, axis, nan_policy="omit")
    picture = fc.heatmap(X + 1e3, standardize=standardize, missing="pairwise", limits=(-1, 2))
    image = picture.figure.axes[0].images[0]
    assert_allclose(image.get_array().filled(np.nan), expected[np.ix_(picture.rows, picture.columns)])
    assert_allclose(picture.row_tree.heights, fc.agglomerate(expected, "average", missing="pairwise").heights)
    assert image.get_clim() == (-1, 2)
    assert min(image.to_rgba(0.0)) > 0.95
    assert not table_of(fc.heatmap(np.full((3, 3), 0.1), standardize=standardize)).images[0].get_array().any()


def test_heatmap_leaves_a_side_in_its_order():
    X, file = blobs(9, 6, 3), io.BytesIO()
    picture = fc.heatmap(X, column_tree=False)
    assert picture.column_tree is None
    assert_array_equal(picture.figure.axes[0].images[0].get_array(), X[picture.row_tree.leaves()])
    picture = fc.heatmap(X, row_tree=False, column_tree=False, figure=Figure().subfigures(1, 2)[0])
    assert_array_equal(picture.figure.axes[0].images[0].get_array(), X)
    picture.savefig(file, format="png", dpi=20)
    assert file.getvalue().startswith(b"\x89PNG")


def test_bars_are_matched_by_name_and_explained_by_the_legend():
    frame = pd.DataFrame(blobs(6, 3, 2), list("abcdef"), list("xyz"))
    facts = pd.DataFrame(
        {"kind": [*NAMES[1:], pd.NA, "_", "_", "?"], "dose": np.arange(7) / 2}, list("fedcbag")
    )
    picture = rendered(fc.heatmap(frame, row_colors=facts, column_colors=["#ff0000", (0, 1, 0), "#ff0000"]))
    legend = picture.figure.legends[0]
    keys = dict(zip(texts(legend.get_texts()), (key.get_fc() for key in legend.get_patches()), strict=True))
    assert list(keys) == ["kind", *sorted(NAMES[1:]), "dose", "0", "0.625", "1.25", "1.88", "2.5"]
    kinds, doses, given = (ax.images[0].get_array().reshape(-1, 4) for ax in picture.figure.axes[-3:])
    shown = facts.loc[frame.index[picture.rows]]
    assert_allclose(kinds, [keys.get(kind, (1, 1, 1, 1)) for kind in shown.kind])
    assert_array_equal(np.argsort(-doses.sum(axis=1)), np.argsort(shown.dose))
    assert_array_equal(given[:, :2], np.eye(2)[picture.columns % 2])


@pytest.mark.parametrize(
    "form", [list, np.array, pd.Series, pl.Series, pa.array, lambda v: pl.DataFrame({"": v})]
)
def test_a_bar_of_labels_has_the_colours_of_their_clusters(form):
    labels = np.array([2, -1, 0, 2])
    picture = fc.heatmap(np.eye(4), row_tree=False, column_tree=False, row_colors=form(labels))
    assert_allclose(picture.figure.axes[-1].images[0].get_array()[:, 0], cluster_colors(labels))


def test_a_list_may_hold_any_kind_of_missing_value():
    picture = fc.heatmap(np.eye(4), row_tree=False, column_tree=False, row_colors=[None, np.nan, pd.NA, "a"])
    assert (picture.figure.axes[-1].images[0].get_array()[:3] == 1).all()
    assert texts(picture.figure.legends[0].get_texts()) == ["a"]


def test_names_are_shown_if_they_fit_the_figure():
    frame = pd.DataFrame(blobs(200, 2, 2), pd.MultiIndex.from_product([["a", "b"], range(100)]))
    tree = fc.agglomerate(frame)
    names = [f"{letter}, {number}" for letter, number in frame.index[tree.leaves()]]
    tall = Figure(figsize=(4, 20))
    assert texts(tree.plot(orientation="left", ax=tall.subplots()).get_yticklabels()) == names
    assert (
        texts(fc.heatmap(frame, row_tree=tree, figure=Figure((4, 20))).figure.axes[0].get_yticklabels())
        == names
    )
    assert fc.heatmap(frame, figure=Figure((4, 4))).figure.axes[0].get_ylabel() == "200 rows"


def test_heatmap_with_missing_values_and_a_given_tree():
    X, figure = blobs(6, 5, 2), Figure()
    X[1, 1] = np.nan
    tree = fc.Dendrogram(chain_matrix(6), list("abcdef"))
    assert fc.heatmap(X, row_tree=tree, missing="pairwise", figure=figure).figure is figure
    assert texts(rendered(figure).axes[0].get_yticklabels()) == tree.names
    assert figure.axes[0].images[0].get_array().mask.sum() == 1


@pytest.mark.parametrize("index", [list("dbfaec"), range(6)])
def test_heatmap_matches_given_trees_by_name(index):
    frame = pd.DataFrame(blobs(6, 4, 2), index, list("zxwy"))
    trees = {"row_tree": fc.agglomerate(frame), "column_tree": fc.agglomerate(frame.T)}
    table = fc.heatmap(frame.iloc[::-1].sort_index(axis=1), **trees).figure.axes[0]
    expected = frame.iloc[trees["row_tree"].leaves(), trees["column_tree"].leaves()]
    assert_array_equal(table.images[0].get_array(), expected)
    assert texts(table.get_yticklabels()) == list(map(str, expected.index))
    assert texts(table.get_xticklabels()) == list(expected.columns)
    with pytest.raises(ValueError, match="columns of X cannot be matched to column_tree"):
        fc.heatmap(frame.rename(columns={"x": "v"}), **trees)


def test_heatmap_of_a_large_table_says_that_it_shows_a_sample():
    X = blobs(50_000, 3, 3)
    picture = fc.heatmap(X, "ward", standardize="columns")
    table = picture.figure.axes[0]
    assert_allclose(table.images[0].get_array(), stats.zscore(X)[np.ix_(picture.rows, picture.columns)])
    assert_array_equal(np.take(picture.row_tree.names, picture.row_tree.leaves()), picture.rows)
    assert table.get_ylabel() == "8,000 of 50,000 rows"
    assert table.images[0].get_array().shape == (8000, 3)


def test_a_vector_file_holds_every_cell_of_a_wide_table():
    file = io.BytesIO()
    fc.heatmap(blobs(3, 1234, 2), column_tree=False).savefig(file, format="pdf")
    assert b"/Width 1234" in file.getvalue()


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
    with pytest.raises(ValueError, match="orientation"):
        fc.agglomerate(X).plot(orientation="up")
    for options, message in [
        ({"standardize": True}, "standardize must be one of"),
        ({"limits": (1, 1)}, "limits must be two"),
        ({"k": 2, "height": 1}, "not both"),
        ({"k": 2, "row_tree": False}, "row_tree is False"),
        ({"column_colors": [1, 2]}, "column_colors has 2 values, but X has 3 columns"),
    ]:
        with pytest.raises(ValueError, match=message):
            fc.heatmap(X, **options)
    assert not plt.get_fignums()

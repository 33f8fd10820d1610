import dask.array as da
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from scipy.cluster import hierarchy
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

import fastclust as fc

from ..naive.dendrogram import genie_cuts


@given(
    st.integers(1, 70), st.sampled_from([0, 0.1, 0.3, 0.6]), st.booleans(), st.booleans(), st.integers(0, 99)
)
def test_each_cut_follows_the_definition(n, gini, tied, weighted, seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.standard_t(2, (n, 2)).round(0 if tied else 9), rng.integers(1, 9, n) ** weighted
    tree = fc.agglomerate(X, "genie", "manhattan", gini=gini, weights=weights if weighted else None)
    for merges, labels in enumerate(genie_cuts(fc.mst(X, "manhattan")[0], gini, weights), 1):
        assert_array_equal(tree.cut(n - merges), labels)
    assert (np.diff(tree.heights) >= 0).all()


def test_a_gini_of_one_is_single_linkage():
    X = np.random.default_rng(0).standard_t(2, (5000, 2))
    assert_array_equal(fc.linkage(X, "genie", gini=1), fc.linkage(X))


def test_outliers_and_a_bridge_do_not_chain_the_moons(tmp_path):
    X, truth = make_moons(3000, noise=0.07, random_state=0)
    X = np.vstack([X, np.random.default_rng(0).uniform(-2, 3, (100, 2))])
    tree = fc.agglomerate(X, "genie")
    assert adjusted_rand_score(truth, tree.cut(2)[:3000]) > 0.99
    assert adjusted_rand_score(truth, fc.agglomerate(X).cut(2)[:3000]) < 0.01
    assert hierarchy.is_valid_linkage(tree.matrix)
    assert ":-" not in tree.to_newick()
    tree.save(tmp_path / "tree")
    assert_array_equal(fc.load(tmp_path / "tree").cut(7), tree.cut(7))
    assert_array_equal(fc.agglomerate(da.from_array(X, (1000, 2)), "genie").cut(7), tree.cut(7))


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("genie", {"gini": 1.5}, "between 0 and 1"),
        ("genie", {"gini": -1}, "gini must be at least 0"),
        ("ward", {"gini": 0.3}, "only the method 'genie'"),
        ("genie", {"weights": [1, 0.5]}, "whole numbers"),
        ("genie", {"weights": [1, 1e10]}, "sum of at most"),
    ],
)
def test_refusals(method, options, message):
    with pytest.raises(ValueError, match=message):
        fc.agglomerate([0, 1], method, **options)

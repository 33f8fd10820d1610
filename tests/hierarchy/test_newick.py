from io import StringIO

import numpy as np
from Bio import Phylo
from hypothesis import given
from numpy.testing import assert_allclose
from scipy.spatial.distance import squareform

import fastclust as fc

from ..naive.dendrogram import chain_matrix, matrices

AWKWARD_NAMES = ["a b", "it's", 'say "x"', "(a,b);", "[note]", "a:1", "$x$", "Zoë", "a_b", "0.5", "a\tb"]


def parse(tree):
    return Phylo.read(StringIO(tree.to_newick()), "newick")


def test_text_of_a_small_tree():
    tree = fc.Dendrogram(fc.linkage([[0], [1], [3]]), names=["a", "b", "c"])
    assert tree.to_newick() == "(c:2,(a:1,b:1):1);"


@given(matrices(most=12))
def test_a_parser_reads_back_the_order_and_the_heights(matrix):
    tree = fc.Dendrogram(matrix)
    parsed = parse(tree)
    assert [int(leaf.name) for leaf in parsed.get_terminals()] == tree.leaves().tolist()
    found = [parsed.distance("0", str(leaf)) for leaf in range(1, len(matrix) + 1)]
    assert_allclose(found, 2 * squareform(tree.cophenetic())[0, 1:])


def test_names_stay_text():
    tree = fc.Dendrogram(chain_matrix(len(AWKWARD_NAMES)), AWKWARD_NAMES)
    assert [leaf.name for leaf in parse(tree).get_terminals()] == AWKWARD_NAMES
    assert "'a_b'" in tree.to_newick()


def test_only_names_with_syntax_are_quoted():
    bare, quoted = ["gi|5|x", "Zoë", "東京", "a/b+c#1"], ["", "a\u00a0b", "a=b", "{a}", "a\\b", "a\0"]
    text = fc.Dendrogram(chain_matrix(10), bare + quoted).to_newick()
    assert all(f"{name}:" in text for name in bare)
    assert all(f",'{name}':" in text for name in quoted)


def test_lengths_keep_every_digit():
    tree = fc.Dendrogram([[0, 1, np.pi * 1e-20, 2]])
    assert parse(tree).get_terminals()[0].branch_length == np.pi * 1e-20


def test_any_depth():
    n = 60_000
    expected = "(" * (n - 1) + "0" + "".join(f":1,{leaf}:{leaf})" for leaf in range(1, n)) + ";"
    assert fc.Dendrogram(chain_matrix(n)).to_newick() == expected

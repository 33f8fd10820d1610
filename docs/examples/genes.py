"""Cluster a table of gene expression that has missing values."""

from pathlib import Path

import numpy as np
import pandas as pd

import fastclust as fc


def cluster(expression, tissues, k):
    tree = fc.agglomerate(expression, "average", "correlation", missing="pairwise")
    Path("genes.nwk").write_text(tree.to_newick(), encoding="utf-8")
    options = {"standardize": "rows", "column_colors": tissues, "missing": "pairwise"}
    picture = fc.heatmap(expression, "average", "correlation", k=k, **options)
    picture.savefig("genes.png", dpi=80)
    return pd.Series(picture.row_tree.cut(k), expression.index, name="module")


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    tissue, module = np.arange(24) % 3, rng.permutation(60) % 4
    patterns = np.array([[2, -1, -1], [-1, 2, -1], [-1, -1, 2], [1, 1, -2]])
    levels = patterns[module][:, tissue] + rng.normal(scale=0.5, size=(60, 24))
    levels[rng.random(levels.shape) < 0.03] = np.nan
    tissues = pd.Series(np.take(["liver", "brain", "skin"], tissue), name="tissue")
    tissues.index = [f"sample {i + 1}" for i in range(24)]
    modules = cluster(pd.DataFrame(levels, [f"gene {i + 1}" for i in range(60)], tissues.index), tissues, 4)
    print(modules.value_counts())

"""Cluster a table of gene expression that has missing values."""

from pathlib import Path

import numpy as np
import pandas as pd

import fastclust as fc


def cluster(expression, k):
    tree = fc.agglomerate(expression, "average", "correlation", missing="pairwise")
    Path("genes.nwk").write_text(tree.to_newick(), encoding="utf-8")
    figure = fc.heatmap(expression, "average", "correlation", missing="pairwise", k=k)
    figure.savefig("genes.png", dpi=70)
    return pd.Series(tree.cut(k), expression.index, name="module")


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    tissue, module = np.arange(24) % 3, rng.permutation(60) % 4
    patterns = np.array([[2, -1, -1], [-1, 2, -1], [-1, -1, 2], [1, 1, -2]])
    levels = patterns[module][:, tissue] + rng.normal(scale=0.5, size=(60, 24))
    levels[rng.random(levels.shape) < 0.03] = np.nan
    samples = [f"{('liver', 'brain', 'skin')[kind]} {i // 3 + 1}" for i, kind in enumerate(tissue)]
    modules = cluster(pd.DataFrame(levels, [f"gene {i + 1}" for i in range(60)], samples), 4)
    print(modules.value_counts())

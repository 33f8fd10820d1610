"""Trees in which only adjacent clusters merge."""

from importlib import import_module

import numpy as np

import fastclust as fc

from .cases import Case, Peer, suite
from .data import mixture, photo_pixels

PHOTO_SHAPE = 427, 640


def photo():
    from sklearn.feature_extraction.image import grid_to_graph

    return photo_pixels(), grid_to_graph(*PHOTO_SHAPE)


def higra_ward(higra, X, graph):
    grid = higra.get_4_adjacency_graph(PHOTO_SHAPE)
    return np.sqrt(2 * higra.binary_partition_tree_ward_linkage(grid, X, altitude_correction="none")[1])


def estimator(cluster, X, graph, linkage="ward"):
    model = cluster.AgglomerativeClustering(2, connectivity=graph, linkage=linkage, compute_distances=True)
    return model.fit(X).distances_


def with_neighbors(n):
    from sklearn.neighbors import kneighbors_graph

    X = mixture(n, 8, 5)
    return X, kneighbors_graph(X, 10)


def on_neighbors(linkage):
    return Case(
        f"estimator, {linkage} on 10 neighbours, {{n}} x 8",
        table="new methods",
        data=with_neighbors,
        ours=lambda X, graph: estimator(import_module("fastclust.sklearn"), X, graph, linkage),
        peers=[Peer("scikit-learn", "sklearn.cluster", lambda *arguments: estimator(*arguments, linkage))],
        score=lambda heights, *_: heights.sum(),
        rows=10_000,
        sweep=True,
    )


test_connectivity = suite(
    [
        Case(
            "Ward on a photo's 273k pixels, each joined to 4",
            table="new methods",
            data=photo,
            ours=lambda X, graph: fc.agglomerate(X, "ward", connectivity=graph).heights,
            peers=[Peer("higra", "higra", higra_ward)],
            # Ties send the trees different ways, but the squared heights of any Ward tree have one sum.
            score=lambda heights, *_: np.square(heights).sum(),
            rtol=1e-6,
            target=5,
        ),
        *map(on_neighbors, ["ward", "average", "complete", "single"]),
    ]
)

"""Cluster a million rows both ways, compare the two on spirals, and draw it all in tour.png."""

import time

import numpy as np
from matplotlib.figure import Figure

import fastclust as fc

rng = np.random.default_rng(0)


def timed(title, call, *args):
    start = time.perf_counter()
    result = call(*args)
    print(f"{title} in {time.perf_counter() - start:.2f} s")
    return result


def share_right(labels, truth):
    """The share of rows on the right spiral, whichever way round the two are numbered."""
    return max(np.mean(labels == truth), np.mean(labels == 1 - truth))


middles = np.array([[0, 0], [16, 2], [5, 15], [22, 17], [-13, 10], [-8, -14], [11, -15]])
blobs = middles[rng.integers(len(middles), size=1_000_000)] + rng.normal(size=(1_000_000, 2))
fit = timed("k-means of 1,000,000 rows", fc.kmeans, blobs, 7)
print("  sizes:", fit.sizes.tolist())
tree = timed("single linkage of 1,000,000 rows", fc.agglomerate, blobs)
print("  sizes:", sorted(np.bincount(tree.cut(7)).tolist(), reverse=True))
elbow = fc.elbow(blobs[:20_000], range(1, 16))
print("the elbow suggests k =", elbow.k)

arm = np.arange(4000) % 2
angle = 3 * np.pi * np.sqrt(rng.uniform(0.03, 1, len(arm)))
spirals = np.column_stack([np.cos(angle), np.sin(angle)]) * (angle * (2 * arm - 1))[:, None]
spirals += rng.normal(scale=0.15, size=spirals.shape)
spiral_fit, spiral_tree = fc.kmeans(spirals, 2), fc.agglomerate(spirals)
print(f"two spirals: k-means gets {share_right(spiral_fit.labels, arm):.0%} of the rows right,", end=" ")
print(f"single linkage {share_right(spiral_tree.cut(2), arm):.0%}")

figure = Figure(figsize=(12, 7.5), layout="constrained")
axes = figure.subplot_mosaic("AAABBB;CCDDEE")
fit.plot(blobs, ax=axes["A"]).set_title("k-means on a million rows")
elbow.plot(ax=axes["B"])
spiral_fit.plot(spirals, ax=axes["C"]).set(title="k-means cuts across the spirals", xlabel="", ylabel="")
axes["D"].scatter(*spirals.T, c=spiral_tree.cut(2), cmap="tab10", vmax=10, s=2, linewidths=0)
axes["D"].set_title("single linkage follows them")
spiral_tree.plot(2, min_size=50, max_leaves=20, ax=axes["E"]).set_title("its dendrogram")
figure.savefig("tour.png", dpi=100)
print("wrote tour.png")

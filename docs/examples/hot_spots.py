"""Find the hot spots among GPS points, which streets and scattered points would chain together."""

import matplotlib.pyplot as plt
import numpy as np

import fastclust as fc

EARTH_RADIUS = 6_371_000  # metres


def find_hot_spots(degrees, min_size):
    """`degrees` has the latitude and then the longitude of each point."""
    radians = np.radians(degrees)
    tree = fc.agglomerate(radians, "single", "haversine", min_samples=30)
    labels = tree.stable_clusters(min_size)  # noise is -1; try other sizes on the same tree

    chained = fc.agglomerate(radians, "single", "haversine").cut(height=300 / EARTH_RADIUS, min_size=min_size)
    limits = np.percentile(degrees, [0.1, 99.9], axis=0)  # a few misplaced points must not shrink the map
    figure, panels = plt.subplots(1, 2, figsize=(9, 4.3), sharey=True, layout="constrained")
    for ax, shown, title in zip(
        panels, (chained, labels), ("linked within 300 m", "stable clusters"), strict=True
    ):
        colors = np.where(shown[:, None] < 0, (0.8, 0.8, 0.8, 1), plt.cm.tab10(shown % 7))
        ax.scatter(degrees[:, 1], degrees[:, 0], 2, colors, linewidths=0)
        ax.set(title=title, xlabel="longitude", aspect=1 / np.cos(radians[:, 0].mean()))
        ax.set(xlim=limits[:, 1], ylim=limits[:, 0])
        ax.locator_params(nbins=5)
    panels[0].set_ylabel("latitude")
    figure.savefig("hot_spots.png", dpi=80)
    return labels


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    centers = np.array([[2, 2], [3, 7], [5, 4.5], [8, 2], [8.5, 8], [6, 9]])  # in km
    spot = np.arange(4200) % 6
    crowds = centers[spot] + rng.normal(size=(4200, 2)) * rng.uniform(0.08, 0.3, 6)[spot, None]
    ends, along = rng.integers(6, size=900), rng.random((900, 1))
    streets = along * centers[ends] + (1 - along) * centers[2] + rng.normal(scale=0.05, size=(900, 2))
    km = np.vstack([crowds, streets, rng.uniform(0, 10.5, (1500, 2))])
    labels = find_hot_spots((45, 7) + km / (111.2, 78.6), min_size=200)
    print("points in each hot spot:", np.bincount(labels[labels >= 0]), "noise:", np.sum(labels < 0))

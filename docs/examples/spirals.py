"""Separate two spirals in spite of noise."""

import matplotlib.pyplot as plt
import numpy as np

import fastclust as fc


def separate(points, k, min_size):
    tree = fc.agglomerate(points)
    labels = tree.cut(k, min_size=min_size)  # stray rows get -1, and do not count towards k

    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 4), layout="constrained")
    left.scatter(*points.T, c=[f"C{label}" if label >= 0 else "grey" for label in labels], s=4, linewidths=0)
    tree.plot(k, min_size=min_size, ax=right)
    figure.savefig("spirals.png", dpi=80)
    return labels


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    arm = np.arange(3000) % 2
    angle = 3 * np.pi * np.sqrt(rng.uniform(0.03, 1, len(arm)))
    points = np.column_stack([np.cos(angle), np.sin(angle)]) * (angle * (2 * arm - 1))[:, None]
    points = np.vstack([points + rng.normal(scale=0.1, size=points.shape), rng.uniform(-10, 10, (60, 2))])
    labels = separate(points, 2, min_size=200)
    print("rows in each spiral:", np.bincount(labels[labels >= 0]), "stray rows:", np.sum(labels < 0))

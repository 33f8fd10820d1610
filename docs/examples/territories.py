"""Split delivery stops into territories with equal work."""

import matplotlib.pyplot as plt
import numpy as np

import fastclust as fc


def split(stops, minutes, k):
    share = minutes.sum() / k
    fit = fc.kmeans(stops, k, weights=minutes, min_size=0.98 * share, max_size=1.02 * share)
    free = fc.kmeans(stops, k, weights=minutes)

    figure, axes = plt.subplots(1, 2, figsize=(9, 4.5), layout="constrained", sharex=True, sharey=True)
    for ax, shown, title in zip(axes, (free, fit), ("Without limits", "With limits"), strict=True):
        ax.scatter(*stops.T, c=[f"C{label}" for label in shown.labels], s=5, linewidths=0)
        for center, hours in zip(shown.centers, np.bincount(shown.labels, minutes) / 60, strict=True):
            ax.text(
                *center, f"{hours:.0f} h", ha="center", va="center", bbox={"fc": "white", "lw": 0, "pad": 1}
            )
        ax.set(title=title, xlabel="km", aspect="equal")
    figure.savefig("territories.png", dpi=80)
    return fit


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    city, town = rng.normal((14, 16), 4, (1500, 2)), rng.normal((32, 30), 2, (400, 2))
    stops = np.vstack([city, town, rng.uniform(0, 40, (600, 2))])
    minutes = rng.uniform(3, 12, len(stops))
    fit = split(stops, minutes, 8)
    print("hours in each territory:", (np.bincount(fit.labels, minutes) / 60).round(1))

"""Segment a table of customers: choose k, describe the segments, and keep the model for new customers."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import fastclust as fc


def segment(spending):
    logs = np.log1p(spending)  # spending is skewed, and ratios matter more than differences
    curve = fc.elbow(logs, range(1, 13))
    fit = fc.kmeans(logs, curve.k or 4)
    print(spending.groupby(fit.labels).median().round().assign(customers=fit.sizes))
    fit.save("segments.npz", labels=False)

    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    curve.plot(ax=left)
    fit.plot(logs, ax=right)
    figure.savefig("customers.png", dpi=80)
    return fit


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    habits = np.array([[9000, 900, 1200, 150], [1500, 8000, 12000, 5000], [800, 700, 900, 200]])
    habits = np.vstack([habits, [12000, 6000, 4000, 900], [300, 3000, 9000, 600]])
    amounts = habits[rng.integers(5, size=2000)] * rng.lognormal(sigma=0.3, size=(2000, 4))
    fit = segment(pd.DataFrame(amounts, columns=["fresh", "milk", "grocery", "detergent"]))

    newcomer = pd.DataFrame({"milk": [7500], "fresh": [1400], "detergent": [4000], "grocery": [11000]})
    print("a new customer falls in segment", fc.load("segments.npz").predict(np.log1p(newcomer))[0])

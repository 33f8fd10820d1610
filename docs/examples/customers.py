"""Segment a table of customers as it is: choose k, describe the segments, and keep the model for new rows."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import fastclust as fc


def segment(customers):
    present = customers.notna().sum(axis=1)
    full = present >= present.median()  # a row with gaps is near to many, so it must not lead a segment
    fits = {k: fc.kmedoids(customers, k, metric="gower", weights=full) for k in range(2, 11)}
    scores = {k: fc.silhouette(customers, fit.labels, metric="gower").mean() for k, fit in fits.items()}
    fit = fits[next(k for k in scores if scores[k] >= scores.get(k + 1, -1))]  # the first peak
    print(fc.describe(customers, fit.labels, metric="gower", examples=2))
    fit.save("segments.npz", labels=False)

    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.6), layout="constrained")
    left.plot(list(scores), list(scores.values()), "o-")
    left.axvline(len(fit.medoids), color="grey", linestyle=":")
    left.set(xlabel="segments", ylabel="mean silhouette")
    x, y = customers.select_dtypes("number").columns[:2]
    for label, rows in customers.groupby(fit.labels):
        right.scatter(rows[x], rows[y], s=6, label=label)
    right.set(xlabel=x, ylabel=y)
    right.legend(title="segment", markerscale=2)
    figure.savefig("customers.png", dpi=80)
    return fit


def made_up_customers(kinds, rng):
    """Customers of four kinds, some of whom kept their age, income or channel to themselves."""
    habits = np.array([[23, 19e3, 14, 20], [36, 50e3, 8, 65], [53, 98e3, 2, 160], [69, 31e3, 11, 45]])
    numbers = habits[kinds] * rng.lognormal(sigma=0.12, size=(len(kinds), 4))
    table = pd.DataFrame(numbers.round(), columns=["age", "income", "visits", "basket"])
    table["channel"] = np.array(["app", "web", "web", "shop"])[kinds]
    table.index = pd.Index([f"C{number:04}" for number in table.index], name="id")
    return table.mask(rng.random(table.shape) < [0.05, 0.15, 0, 0, 0.05])


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    kinds = rng.choice(4, 2000, p=[0.35, 0.3, 0.2, 0.15])
    fit = segment(made_up_customers(kinds, rng))

    newcomer = pd.DataFrame([{"channel": "shop", "age": 72, "income": None, "basket": 40, "visits": 12}])
    print("a new customer falls in segment", fc.load("segments.npz").predict(newcomer)[0])

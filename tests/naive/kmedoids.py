"""k-medoids from the whole square matrix, by the definitions."""

from itertools import combinations

import numpy as np


def cost(square, medoids, weights=1):
    return (weights * square[:, list(medoids)].min(axis=1)).sum()


def lowest_cost(square, k):
    return min(cost(square, medoids) for medoids in combinations(range(len(square)), k))


def lowest_cost_after_a_swap(square, medoids, weights):
    lowest = np.inf
    for place in range(len(medoids)):
        others = square[:, np.delete(medoids, place)].min(axis=1, initial=np.inf)
        lowest = min(lowest, (weights @ np.minimum(square, others[:, None]))[weights > 0].min())
    return lowest

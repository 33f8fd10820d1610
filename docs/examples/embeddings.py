"""Find the near-duplicates among embeddings of texts, and the topics of the rest."""

import matplotlib.pyplot as plt
import numpy as np

import fastclust as fc


def explore(embeddings, k, same=0.05):
    copies = fc.agglomerate(embeddings, "single", "cosine").cut(height=same)
    kept = np.unique(copies, return_index=True)[1]  # the first row of each group of near-duplicates
    tree = fc.agglomerate(embeddings[kept], "average", "cosine")
    topics = tree.cut(k, min_size=20)[copies]  # for every row; strays get -1
    indices, distances = fc.neighbors(embeddings, 1, metric="cosine")

    figure, (left, right) = plt.subplots(1, 2, figsize=(9, 3.2), layout="constrained")
    left.hist(distances[:, 0], bins=60)
    left.axvline(same, color="black", linestyle=":")
    left.set(xlabel="cosine distance to the nearest other row", ylabel="rows")
    tree.plot(k, min_size=20, max_leaves=24, ax=right)
    figure.savefig("embeddings.png", dpi=80)
    print(f"{len(embeddings) - len(kept)} near-duplicates; topics of {np.bincount(topics[topics >= 0])} rows")
    print(f"the closest pair is rows {distances.argmin()} and {indices[distances.argmin(), 0]}")
    return copies, topics


if __name__ == "__main__":
    # In place of a model's output: 8 topics of 10 subjects each, and 300 texts that recur with small edits.
    rng = np.random.default_rng(0)
    subjects = rng.normal(size=(8, 384)).repeat(10, axis=0) + 0.7 * rng.normal(size=(80, 384))
    subject = rng.integers(80, size=4000)
    texts = subjects[subject] + rng.uniform(0.5, 1.2, (4000, 1)) * rng.normal(size=(4000, 384))
    edited = texts[:300] + rng.uniform(0, 0.3, (300, 1)) * rng.normal(size=(300, 384))
    copies, topics = explore(np.vstack([texts, edited]).astype(np.float32), 8)

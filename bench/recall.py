"""The recall of a faiss IVF index on our centres and on faiss's own, against the rows that it scans.

`python -m bench.recall FILE.npz [k]`, where the file holds `X`. Rows kept out of the index are the queries.
"""

import sys
from time import perf_counter

import faiss
import numpy as np

import fastclust as fc

QUERIES = 2000
NEIGHBORS = 10
SCANNED_SHARES = 0.0025, 0.005, 0.01, 0.02, 0.04


def faiss_centers(X, k):
    """As `IndexIVFFlat.train` finds them."""
    index = faiss.IndexIVFFlat(faiss.IndexFlatL2(X.shape[1]), X.shape[1], k)
    index.train(X)
    return index.quantizer.reconstruct_n(0, k)


def recalls(centers, X, queries, truth):
    """The share of the true neighbours found, at each of `SCANNED_SHARES`."""
    quantizer = faiss.IndexFlatL2(X.shape[1])
    quantizer.add(centers.astype("float32"))
    index = faiss.IndexIVFFlat(quantizer, X.shape[1], len(centers))
    index.add(X)
    scanned, found = [], []
    while not scanned or scanned[-1] < SCANNED_SHARES[-1]:
        faiss.cvar.indexIVF_stats.reset()
        nearest = index.search(queries, NEIGHBORS)[1]
        scanned.append(faiss.cvar.indexIVF_stats.ndis / len(queries) / len(X))
        found.append((nearest[:, :, None] == truth[:, None, :]).any(axis=1).mean())
        index.nprobe *= 2
    return np.interp(np.log(SCANNED_SHARES), np.log(scanned), found)


def main(path, k="4096"):
    X = np.random.default_rng(0).permutation(np.load(path)["X"].astype(np.float32))
    queries, X, k = X[:QUERIES], X[QUERIES:], int(k)
    truth = faiss.knn(queries, X, NEIGHBORS)[1]
    trainers = {
        "faiss": faiss_centers,
        'fastclust, `"minibatch"`': lambda X, k: fc.kmeans(X, k, algorithm="minibatch").centers,
        "fastclust": lambda X, k: fc.kmeans(X, k).centers,
    }
    print("| centres | training |", " | ".join(f"{share:.2%} scanned" for share in SCANNED_SHARES), "|")
    print("|---" * (2 + len(SCANNED_SHARES)) + "|")
    for name, train in trainers.items():
        start = perf_counter()
        centers = train(X, k)
        cells = [
            f"{perf_counter() - start:.1f} s",
            *(f"{r:.3f}" for r in recalls(centers, X, queries, truth)),
        ]
        print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])

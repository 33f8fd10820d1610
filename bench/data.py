"""Seeded data of the kinds that the benchmarks use."""

import numpy as np

TREE_CLUSTERS = 50


def mixture(n, d, clusters=TREE_CLUSTERS, dtype=np.float64, seed=0):
    """Overlapping Gaussian clusters with a decaying spectrum, rotated at random."""
    rng = np.random.default_rng(seed)
    centers = rng.standard_normal((clusters, d)).astype(dtype)
    rotation = np.linalg.qr(rng.standard_normal((d, d)))[0]
    X = rng.standard_normal((n, d), dtype)
    X *= 0.7
    X += centers[rng.integers(clusters, size=n)]
    return X @ (rotation / np.sqrt(1 + np.arange(d))[:, None]).astype(dtype)


def uniform(n, d, clusters=TREE_CLUSTERS, dtype=np.float64, seed=0):
    return np.random.default_rng(seed).random((n, d), dtype)


def separated(n, d, clusters=TREE_CLUSTERS, dtype=np.float64, seed=0):
    """Round clusters, far smaller than the gaps between them."""
    rng = np.random.default_rng(seed)
    centers = (100 * rng.standard_normal((clusters, d))).astype(dtype)
    return centers[rng.integers(clusters, size=n)] + rng.standard_normal((n, d), dtype)


def heavy_tailed(n, d, clusters=TREE_CLUSTERS, dtype=np.float64, seed=0):
    return np.random.default_rng(seed).standard_t(2, (n, d)).astype(dtype)


def duplicates(n, d, clusters=TREE_CLUSTERS, dtype=np.float64, seed=0):
    """Each row of a mixture about twenty times."""
    distinct = mixture(max(n // 20, 4 * clusters), d, clusters, dtype, seed)
    return distinct[np.random.default_rng(seed).integers(len(distinct), size=n)]


def far_groups(n, d, clusters=TREE_CLUSTERS, dtype=np.float64, seed=0):
    """Two mixtures so far apart that centring does not bring either near zero."""
    X = mixture(n, d, clusters, dtype, seed)
    X[::2] += 1e4
    return X


def sentinel(n, d, clusters=TREE_CLUSTERS, dtype=np.float64, seed=0):
    """A mixture in which one row stands for "unknown"."""
    X = mixture(n, d, clusters, dtype, seed)
    X[n // 2] = 99999999
    return X


KINDS = {
    kind.__name__.replace("_", " "): kind
    for kind in (mixture, uniform, separated, heavy_tailed, duplicates, far_groups, sentinel)
}


def documents(n, d, values_per_row=56, topics=50, seed=0):
    """CSR rows of unit length. Words follow Zipf's law, and half of a row's are its topic's own."""
    from scipy.sparse import csr_array

    rng = np.random.default_rng(seed)
    ranks = (d ** rng.random((n, values_per_row))).astype(np.int32) - 1
    shifts = rng.integers(d, size=topics, dtype=np.int32)[rng.integers(topics, size=n)]
    ranks[:, ::2] = (ranks[:, ::2] + shifts[:, None]) % d
    # Moving a repeated word to the next free column keeps the number of values in a row.
    steps = np.arange(values_per_row, dtype=np.int32)
    words = np.minimum(np.maximum.accumulate(np.sort(ranks) - steps, axis=1), d - values_per_row) + steps
    values = rng.random(words.shape) + 0.1
    values /= np.linalg.norm(values, axis=1, keepdims=True)
    starts = np.arange(n + 1, dtype=np.int32) * values_per_row
    return csr_array((values.ravel(), words.ravel(), starts), shape=(n, d))


def photo_pixels():
    """The 273,280 colours of a photo that ships with scikit-learn."""
    from sklearn.datasets import load_sample_image

    return load_sample_image("china.jpg").reshape(-1, 3) / 255


def photo_patches(n, seed=0):
    """Random 8 x 8 colour patches of scikit-learn's two photos, as 192 float32 columns."""
    from sklearn.datasets import load_sample_images

    windows = np.lib.stride_tricks.sliding_window_view(np.stack(load_sample_images().images), (8, 8), (1, 2))
    chosen = np.random.default_rng(seed).choice(np.prod(windows.shape[:3]), n, replace=False)
    return windows[np.unravel_index(chosen, windows.shape[:3])].reshape(n, -1) / np.float32(255)


def perturbed_copies(X, noise, copies=5):
    """More rows than there are real ones: those of X, and copies that move by `noise` standard deviations."""
    rng, rows = np.random.default_rng(0), np.tile(np.asarray(X, np.float32), (copies, 1))
    spread = noise * X.std(axis=0)
    for block in np.array_split(rows[len(X) :], 100):
        block += spread * rng.standard_normal(block.shape, np.float32)
    return rows

"""The public call that reads a saved fit or tree."""

from __future__ import annotations

from ._hierarchy.dendrogram import Dendrogram
from ._kmeans.result import KMeansResult
from ._kmedoids.result import KMedoidsResult
from ._storage.archive import File
from ._storage.schema import restore


def load(path: File) -> KMeansResult | KMedoidsResult | Dendrogram:
    """Read a fit or a tree that its `save` method wrote. Nothing in the file is run.

    Parameters
    ----------
    path : str, bytes, path or binary file object

    Returns
    -------
    KMeansResult, KMedoidsResult or Dendrogram

    Raises
    ------
    ValueError
        If the file is cut short, damaged, not from fastclust, or from a newer version of the format.

    Examples
    --------
    >>> import fastclust as fc
    >>> fc.kmeans([0, 1, 10, 11], 2).save("fit.npz")
    >>> fc.load("fit.npz").cost
    1.0
    """
    return restore(path, {"kmeans": KMeansResult, "kmedoids": KMedoidsResult, "dendrogram": Dendrogram})

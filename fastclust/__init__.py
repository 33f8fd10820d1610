"""Exact k-means and agglomerative clustering for large data, on the CPU."""

from importlib import import_module
from pkgutil import extend_path
from typing import TYPE_CHECKING

# In a checkout this folder shadows the installed one, which holds the binaries.
__path__ = extend_path(__path__, __name__)

from . import _kernels  # noqa: F401  (chooses the CPU variant once, before any thread can ask)

if TYPE_CHECKING:
    from ._hierarchy.agglomerate import agglomerate, linkage, mst
    from ._hierarchy.dendrogram import Dendrogram
    from ._hierarchy.heatmap import heatmap
    from ._kmeans.api import kmeans
    from ._kmeans.elbow import ElbowResult, elbow
    from ._kmeans.result import KMeansResult
    from ._kmeans.steps import assign, cost, seed_centers, update_centers
    from ._kmedoids.api import kmedoids
    from ._kmedoids.result import KMedoidsResult
    from ._load import load
    from ._metrics.describe import describe
    from ._metrics.pdist import pdist
    from ._metrics.silhouette import silhouette
    from ._metrics.summary import ClusterSummary
    from ._neighbors.api import neighbors
    from ._neighbors.extend import extend_labels

__version__ = "0.2.0"

__all__ = [
    "ClusterSummary",
    "Dendrogram",
    "ElbowResult",
    "KMeansResult",
    "KMedoidsResult",
    "agglomerate",
    "assign",
    "cost",
    "describe",
    "elbow",
    "extend_labels",
    "heatmap",
    "kmeans",
    "kmedoids",
    "linkage",
    "load",
    "mst",
    "neighbors",
    "pdist",
    "seed_centers",
    "silhouette",
    "update_centers",
]

# Each is loaded at its first use, since loading all would triple the time of `import fastclust`.
_HOMES = {
    "ClusterSummary": "._metrics.summary",
    "Dendrogram": "._hierarchy.dendrogram",
    "ElbowResult": "._kmeans.elbow",
    "KMeansResult": "._kmeans.result",
    "KMedoidsResult": "._kmedoids.result",
    "agglomerate": "._hierarchy.agglomerate",
    "assign": "._kmeans.steps",
    "cost": "._kmeans.steps",
    "describe": "._metrics.describe",
    "elbow": "._kmeans.elbow",
    "extend_labels": "._neighbors.extend",
    "heatmap": "._hierarchy.heatmap",
    "kmeans": "._kmeans.api",
    "kmedoids": "._kmedoids.api",
    "linkage": "._hierarchy.agglomerate",
    "load": "._load",
    "mst": "._hierarchy.agglomerate",
    "neighbors": "._neighbors.api",
    "pdist": "._metrics.pdist",
    "seed_centers": "._kmeans.steps",
    "silhouette": "._metrics.silhouette",
    "update_centers": "._kmeans.steps",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return globals().setdefault(name, getattr(import_module(_HOMES[name], __name__), name))

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})

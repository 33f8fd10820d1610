"""Exact k-means and agglomerative clustering for large data, on the CPU."""

from pkgutil import extend_path

# In a checkout this folder shadows the installed one, which holds the binaries.
__path__ = extend_path(__path__, __name__)

from ._hierarchy.agglomerate import agglomerate, linkage, mst
from ._hierarchy.dendrogram import Dendrogram
from ._kmeans.api import kmeans
from ._kmeans.elbow import ElbowResult, elbow
from ._kmeans.result import KMeansResult
from ._kmeans.steps import assign, cost, seed_centers, update_centers
from ._pdist import pdist
from ._plot.heatmap import heatmap
from ._silhouette import silhouette
from ._storage import load

__version__ = "0.1.0"

__all__ = [
    "Dendrogram",
    "ElbowResult",
    "KMeansResult",
    "agglomerate",
    "assign",
    "cost",
    "elbow",
    "heatmap",
    "kmeans",
    "linkage",
    "load",
    "mst",
    "pdist",
    "seed_centers",
    "silhouette",
    "update_centers",
]

"""Exact k-means and agglomerative clustering for large data, on the CPU."""

from pkgutil import extend_path

# In a checkout this folder shadows the installed one, which holds the binaries.
__path__ = extend_path(__path__, __name__)

from ._hierarchy.agglomerate import agglomerate, linkage, mst
from ._hierarchy.dendrogram import Dendrogram
from ._pdist import pdist
from ._plot.heatmap import heatmap
from ._silhouette import silhouette

__version__ = "0.1.0"

__all__ = [
    "Dendrogram",
    "agglomerate",
    "heatmap",
    "linkage",
    "mst",
    "pdist",
    "silhouette",
]

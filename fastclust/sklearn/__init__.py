"""Estimators with scikit-learn's names, parameters and attributes. docs/moving.md lists each difference."""

from ._agglomerative import AgglomerativeClustering
from ._functions import kmeans_plusplus, silhouette_samples, silhouette_score
from ._hdbscan import HDBSCAN
from ._kmeans import KMeans
from ._kmedoids import KMedoids
from ._minibatch import MiniBatchKMeans

__all__ = [
    "HDBSCAN",
    "AgglomerativeClustering",
    "KMeans",
    "KMedoids",
    "MiniBatchKMeans",
    "kmeans_plusplus",
    "silhouette_samples",
    "silhouette_score",
]

"""Linkage from the clusters' centroids, with no matrix."""

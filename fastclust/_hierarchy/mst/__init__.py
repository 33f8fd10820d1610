"""Minimum spanning trees, which give single linkage."""

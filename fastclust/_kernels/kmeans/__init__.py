"""The kernels of k-means."""

"""Exact float64 distances: among rows, and from rows to centres."""

"""Exact nearest neighbours, by kd-tree and by tile."""

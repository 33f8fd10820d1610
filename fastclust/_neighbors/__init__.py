"""Exact nearest neighbours, by kd-tree or by tile."""

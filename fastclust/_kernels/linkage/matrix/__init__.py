"""Linkage from the distances between clusters, by the formulas of Lance and Williams."""

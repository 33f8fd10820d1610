"""Fits in which each cluster holds between a least and a largest number of rows, or weight."""

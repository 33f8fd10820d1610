"""Linkage in which only adjacent clusters merge."""

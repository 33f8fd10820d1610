"""Slow, plain references that the fast code is tested against."""

"""Trees in which only adjacent clusters merge."""

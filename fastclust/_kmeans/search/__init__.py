"""The searches for a low cost: the default, and mini-batch."""

"""Starting centres, and the samples that they are drawn from."""

"""The update step: the centre and the cost of each cluster."""

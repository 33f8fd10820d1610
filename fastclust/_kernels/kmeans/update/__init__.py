"""The centre and the cost of each cluster, from its rows."""

"""The cheapest labels within limits on the size of each cluster."""

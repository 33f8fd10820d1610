"""What is clustered: the weighted rows, the cost to minimise, and the units of a call."""

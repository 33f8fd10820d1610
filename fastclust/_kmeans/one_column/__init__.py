"""The exact optimum for one column."""

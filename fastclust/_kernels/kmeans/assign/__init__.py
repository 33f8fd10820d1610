"""The nearest centre of each row."""

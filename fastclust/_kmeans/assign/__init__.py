"""The assignment step: the nearest centre of each row."""

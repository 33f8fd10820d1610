"""Fits and trees in versioned .npz files, without pickle. docs/file-format.md describes the format."""

"""Low-precision scores of rows against centres, each with a proven bound on its error."""

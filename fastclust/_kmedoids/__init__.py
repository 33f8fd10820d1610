"""k-medoids under any metric, without a matrix of distances."""

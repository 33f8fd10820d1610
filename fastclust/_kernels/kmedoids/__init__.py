"""k-medoids: the search for swaps, under any source of distances."""

"""Lloyd's loop, and the partitions that it drives: in this process or on Dask."""

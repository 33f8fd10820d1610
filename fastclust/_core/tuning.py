"""The constants that were tuned to choose among routes, with a class for each job.

None can change a label or a merge. bench/test_routes.py shows what each route gains, and the other
sweeps show whether the choice is right on other shapes. Times are nanoseconds on one core.
"""


class DefaultSearch:
    """`_kmeans/search/auto.py`, set by bench/test_kmeans_default.py. These do change the centres."""

    MERGING_WORK = 50_000  # centres times columns
    FETCHED_COLUMN_ROWS = 3_000_000  # a mapped or Dask column of more rows is not sorted

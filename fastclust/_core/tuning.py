"""The constants that were tuned to choose among routes, with a class for each job.

None can change a label or a merge. bench/test_routes.py shows what each route gains, and the other
sweeps show whether the choice is right on other shapes. Times are nanoseconds on one core.
"""


class DefaultSearch:
    """`_kmeans/search/auto.py`, set by bench/test_kmeans_default.py. These do change the centres."""

    MERGING_WORK = 50_000  # centres times columns
    FETCHED_COLUMN_ROWS = 3_000_000  # a mapped or Dask column of more rows is not sorted


class Blocks:
    """`_kmeans/assign/block_search.py` and `row_blocks.py`, set by Lloyd's cases in bench/test_kmeans.py."""

    COLUMN_NS = 1.6  # one column of a block against one centre
    # What a row takes, in centres that could be tried on it meanwhile.
    READING_PAIRS = 4
    PACKING_PAIRS = 16
    SORTING_PAIRS = 26
    SET_UP_NS = 50e3  # for a sort or another route, however few the rows
    PATIENCE = 2.5  # full searches before the first sort, beyond what it takes; doubled for each later one
    RESORT_MOVED = 0.15  # the share of rows that must have moved for a sort, though not in one search
    SORTED_ROWS = 4096  # for each centre, in a segment that is sorted by itself and so read from the cache
    EACH_TASK = 4  # blocks at the least, since each task packs the centres anew
    EACH_ORIGIN = 16  # blocks, for the same reason
    LOCAL_ORIGIN_COLUMNS = 12  # with more, the median is nearer to most rows than a row of their blocks is


class Seeding:
    """`_kmeans/seeding/kmeanspp.py`, set by the seeding cases of bench/test_routes.py."""

    BLOCK_COLUMNS = 24  # with more, reading every row in every round takes longer than finding masks
    # Times the cube of the values in a row. With more columns, rows seldom share one, and are about equally
    # far from all candidates, so masks rule out few. Fitted to documents of 3 to 56 words.
    UNSHARED_COLUMNS = 4

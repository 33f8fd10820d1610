"""The constants that were tuned to choose among routes, with a class for each job.

None can change a label or a merge. bench/test_routes.py shows what each route gains, and the other
sweeps show whether the choice is right on other shapes. Times are nanoseconds on one core.
"""

from types import MappingProxyType


class DefaultSearch:
    """`_kmeans/search/auto.py`, set by bench/test_kmeans_default.py. These do change the centres."""

    GROWING_CENTERS = 96
    GROWING_WORK = 4096  # centres times columns
    GROWING_SMALL_CENTERS = 16  # if their clusters are small
    GROWING_DENSITY = 1 / 16  # the share of values that are not 0
    MERGING_WORK = 50_000  # centres times columns
    FETCHED_COLUMN_ROWS = 3_000_000  # a mapped or Dask column of more rows is not sorted
    # `elbow` searches so many k together, if none is farther than this from the next.
    SEVERAL_K, NEAR_K = 5, 5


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


class Neighbors:
    """`_neighbors/` and `_hierarchy/mst/`, set by the sweep of bench/test_trees.py."""

    KDTREE_COLUMNS = 9  # with more, a probe must show that a search reads less than a share of the rows
    KDTREE_SHARE = 0.1
    KDTREE_SHARE_UNFILTERED = 0.4  # under the norms that have no filter
    FREE_ROWS = 500  # a tile's overhead for a query is as much as reading this many in a tree
    KDTREE_QUERIES = 40  # fewer do not repay building
    GROUPED_ROWS = 8000
    MANHATTAN_COLUMNS = 20  # from which that norm is filtered
    # In Boruvka's lists by tile. Filling them grows with the rows, and searching anew with their square.
    SPARE_NEIGHBORS = 7
    DOUBLE_SPARE_ROWS = 200_000
    INT8_COLUMNS = 160
    COLUMN_NS = MappingProxyType({"int8": 0.008, "int16": 0.014, "differences": 0.025})
    # A filter is taken if it leaves less than this share of the queries to exact distances, and of the pairs
    # within their final radii to be scored again: after int8 in int16, and after the others in float64.
    MOST_UNCERTAIN = MappingProxyType({"int8": 0.1, "int16": 0.1, "differences": 0.33})
    MOST_RESCORED = MappingProxyType({"int8": 0.007, "int16": 0.01, "differences": 0.03})
    AXES_COLUMNS = 192
    AXES_GAIN = 100  # the search must take so many times as long as finding principal axes on one thread
    AXES_SHARES = (1 / 6, 1 / 3, 1 / 2, 3 / 5)  # of the columns
    AXES_SPEEDUP = 1.3
    # A pair that passes within the final radius costs as much as scanning so many, with dot products and
    # without. That allows for the wider radii of the search so far.
    REFINED_PAIRS = (130, 70)
    ENCODING_QUERIES = 32  # the exact search of so many takes as long as encoding all items


class ManyNeighbors:
    """`_neighbors/selection.py`, set by the cases of `min_samples` in bench/test_routes.py."""

    LEAST_NEIGHBORS = 128
    INSERTION_NS = 80  # into a sorted list, apart from moving its entries
    TREE_INSERTIONS = 1.7  # for each entry of a list that a kd-tree fills
    PAIR_NS = 2  # to select among distances, apart from computing them
    NEIGHBOR_NS = 20  # to keep each of those that are selected
    LEAF_ROWS = 64
    MOST_CANDIDATES = 2**17  # of a usual row, which keeps tasks short and blocks small


class Seeding:
    """`_kmeans/seeding/kmeanspp.py`, set by the seeding cases of bench/test_routes.py."""

    BLOCK_COLUMNS = 24  # with more, reading every row in every round takes longer than finding masks


class Assignment:
    """`_kmeans/assign/choice.py`, set by bench/test_kmeans_sweep.py. A pair is for many searches and one."""

    SET_UP_NS = 5e3  # for any route but brute force
    CENTER_VALUE_NS = 0.5  # to pack it
    BLOCK_VALUE_NS = 0.25  # the same for a value of a row
    CODE_VALUE_NS = 0.6
    STRIP_COLUMNS = 4096  # a thread's strip of rows then takes at most 1 MB
    TREE_PAIRS = 150_000
    TREE_CENTERS = (3, 3, 12, 24)  # for one to four columns
    TREE_CENTERS_ONCE = 150
    BLOCK_COLUMNS = (256, 128)
    CENTERS_A_BLOCK_ROW = 8
    # From here a first search of loose blocks takes longer than blocks can make up for.
    PROBED_CENTERS = 256
    PROBED_ROWS = 10_000
    PROBED_NS = 500e3  # for a single search: ten times what the probe takes


class Filters:
    """`_kmeans/assign/yinyang.py`, set by bench/test_kmeans_sweep.py and bench/test_routes.py."""

    CODE_BYTES = MappingProxyType({"int8": 1.07, "int16": 2})  # for a column
    ROUNDED_COLUMNS = 24
    KEPT_ROWS = 1000
    INT8_CENTERS = (33, 128)  # with dot products and without; for fewer, its near ties outweigh its speed
    # From here it pays to round a row anew for each of many searches, and for one, which skips no centres.
    ROUNDED_CENTERS = (128, 56)
    GROUP_COLUMNS = 32  # a group holds panels enough for this many columns
    PROBE_ROWS = 384
    PROBED_WORK = 3e6  # rows times centres times columns
    # For a column of a row against a panel.
    PANEL_NS = MappingProxyType({"int8": 0.13, "int16": 0.21, "float32": 0.41, "float64": 1.2})
    ENCODING_NS = 0.8  # for a column of a row
    # The rows of a task, unless that would leave too few tasks or make them too long.
    GROUP_TASK_ROWS = 24  # for each group
    SPARSE_TASK_ROWS = 4096
    TASKS_A_THREAD = 12
    FEWEST_TASKS = 192
    LONG_TASK_NS = 20e6


class Medoids:
    """`_kmedoids/`, set by bench/test_kmedoids.py. All but the last five change the medoids."""

    # Swaps are scored on all the rows, or on a sample of about this size if they are many more.
    SWAPPED_ROWS = 20_000
    SWAPPED_ROWS_A_MEDOID = 25
    # Candidates are screened on a sample of those, unless it would hold half of them.
    SCREENED_ROWS = 2000
    SCREENED_ROWS_A_MEDOID = 40
    SHORTLIST = 12  # candidates from each cluster,
    RESCORED = 3  # and those that stay after some swaps
    LEAST_GAIN = 3e-4  # a share of the cost: a round that gains less has stalled
    STALLS = 2
    RESTART_PAIRS = 4e6  # of rows, in all restarts together
    MOST_RESTARTS = 5
    MOST_REFINEMENTS = 5
    FIRST_DRAWS = 32  # rows that every member of a cluster meets
    THINNING = 6
    FINALISTS = 7
    CACHED_ROWS = 4000  # the distances of so few are kept,
    CACHED_PAIR_NS = 10  # if each takes this long
    TASK_NS = 10e6
    TASK_CANDIDATES = 32  # that share a pass over the rows
    TRIED_TOGETHER = 4  # candidates, whose trials after the first swap among them are lost


class Principal:
    """`_neighbors/principal.py`, set by the cases on embeddings in bench/test_routes.py."""

    MOST_COLUMNS = 1024  # finding the axes must not hold up Ctrl-C
    SAMPLE_ROWS_A_COLUMN = 8
    CUBE_NS = 0.6  # to find them, for the cube of the columns
    LEAST_GAIN = 6  # the int8 search must take so many times as long as that
    # With fewer, projecting the centres or the rows takes most of what it saves.
    ROWS_A_COLUMN = 16
    CENTER_VALUES = (6e6, 3e6)  # with dot products and without
    REFINING_NS = 0.04  # for a column of a pair, of which the next width spares most
    WIDTH_SHARES = (1 / 6, 1 / 3, 1 / 2)  # of the columns
    MOST_LEFT_OUT = 0.35  # of the variance


class Update:
    """The update step of k-means, on sparse rows."""

    # Their sums are kept if they take no more than these bytes for each stored value, or in all.
    SUM_BYTES_A_VALUE = 3
    SUM_BYTES = 32e6
    # Empty columns are dropped if at most this share is in use, but not from tables this small or narrow.
    USED_SHARE = 0.6
    SMALL_VALUES = 2**20
    NARROW_COLUMNS = 256


class Distances:
    """`_metrics/table.py`, set by bench/test_other_distances.py."""

    # Sparse rows are made dense if they are this full, or if all their pairs have no more values than this.
    DENSE_SHARE = 0.1
    CHEAP_PAIR_VALUES = 3e6
    MOST_SCATTERED_COLUMNS = 24  # wider rows are copied unless each lies in one piece


class Silhouette:
    """`_metrics/silhouette.py`, set by bench/test_distances.py."""

    FEWEST_ROWS_FOR_MEANS = 8  # in an average cluster
    FEWEST_ROWS_FOR_BOUNDS = 64
    FEWEST_ROWS = 1000  # in all, for bounds
    ROWS_FOR_A_COVARIANCE = 24  # in an average cluster, for each column
    PROBES = 48
    MOST_MEASURED_SHARE = 0.42  # of all ordered pairs, of which a sweep measures half
    FEWEST_IN_A_TASK = 8


class Linkage:
    """`_hierarchy/linkage/`, set by the sweeps of bench/test_trees.py and bench/test_matrix_linkage.py."""

    # A matrix is quicker up to this many rows: than a kd-tree, than lists, and than lists of sparse means.
    KDTREE_ROWS = 500
    MATRIX_ROWS = 2000
    SPARSE_MATRIX_ROWS = 12_000  # sparse means fill up as they merge,
    SPARSE_MATRIX_ROWS_OF_SCANS = 30_000  # and centroid and median scan them for each merge
    # With more columns a kd-tree is taken if a search reads at most this share of the rows.
    KDTREE_COLUMNS = 6
    KDTREE_SHARE = 0.01
    KDTREE_SHARE_OF_SCANS = 0.04
    FREE_VALUES = 6500  # keeping a cluster's list takes as long as reading so many more in a tree
    # Complete linkage takes a kd-tree from so many rows, by the number of columns.
    COMPLETE_KDTREE_ROWS = (0, 700, 700, 1000, 1500, 2500, 5000, 25_000, 50_000)
    INT8_COLUMNS = 160  # from which a scan of one cluster against all reads bytes
    # Rounds give way to single merges once there are few clusters, or a round merges few.
    FEW_CLUSTERS = 300
    FEW_LISTED_CLUSTERS = 100
    FEW_MATRIX_CLUSTERS = 1000
    LEAST_ROUND_SHARE = 0.02
    LEAST_LIST_ROUND_SHARE = 0.002
    LEAST_SHARE_BEFORE_A_SEARCH = 0.06
    MOST_SEARCHES = 8  # of a matrix's rows for each merge of a round; a chain takes under three
    # Whether a pass with lists saves time before a matrix.
    LIST_NS = 8000
    MATRIX_ENTRY_NS = 2.5
    FILTER_GAIN = 3


class SizeLimits:
    """`_kmeans/limits/`, set by bench/test_size_limits.py and its case in bench/test_cores.py."""

    MOMENTUM = 0.5  # the share of their last change by which the prices go ahead
    # The rows for each cluster in a sample, and the share of all rows above which an excess calls for it.
    SAMPLES = (64, 1 / 4), (400, 1 / 32)
    LEAST_STRIDE = 5
    LEAST_ROWS_A_CLUSTER = 200  # for any sample
    NOISE = 4  # a sample's excess of so many rows for each cluster means nothing
    # In searches of all rows: a transport that is likely to take longer than the first starts on samples,
    # and one that turns out longer than the second goes back to them.
    PRESEARCH_SHARE, SLOW_TRANSPORT = 0.4, 2
    VALUE_NS = 2  # for each value that the transport reads
    ROUND_NS = 100e3  # the serial part of a round of Newton's method,
    THREADS = 4  # and the number that are taken to share the rest
    PATIENCE = 0.7  # rounds without a gain may take this share of the time that the transport would


class OneColumn:
    """`_kmeans/one_column/`, set by the case of one column in bench/test_cores.py."""

    GROUPS_A_SQUARED_K = 16
    LEAST_GROUPS = 1024
    ROWS_A_GROUP = 16  # with fewer, all rows are sorted and cut at once
    LEAF_ROWS = 16
    LAST_ROWS_A_GROUP = 4  # so few open rows are taken as they are

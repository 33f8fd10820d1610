from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from ..core.dispatcher cimport Task
from ..core.tile cimport Norm, add_difference
from ..distances.source cimport Shape
from ..rows.row_reader cimport RowReader
from .kdtree cimport MOST_COLUMNS, MOST_LEAF_ROWS, KdTree, Node
from .knn_lists cimport Lists


# A tree, and queries near one of its leaves that walk it together, each in a lane.
cdef struct Walk:
    Norm norm
    Shape shape
    Py_ssize_t d, rows_read
    const Node* nodes
    const double* boxes
    # Each leaf's rows lie column after column, so that a vector holds several: value j of row r of a leaf of
    # `count` rows is at `j * count + r`. Reads may run a panel past the end.
    const double* blocks
    const int32_t* least_ranks  # of each node's rows
    const double* least_cores   # likewise, as sums; or NULL
    const int32_t* row_labels   # NULL if the queries fill lists, and do not seek the nearest of another label
    const int32_t* node_labels  # -1 where a node's rows have several
    Lists lists                 # of the lanes

    Py_ssize_t count
    int32_t[MOST_LEAF_ROWS] row, label, nearest
    double[MOST_LEAF_ROWS] bound, length  # distances: beyond which nothing is of use, and that of `nearest`
    double[MOST_LEAF_ROWS] limit          # the bound as a sum
    double[MOST_LEAF_ROWS] tied, rank     # a row with neither a lower sum nor a lower rank is of no use
    double[MOST_LEAF_ROWS] floor          # the sum of the nearest box passed over, or 0 once a leaf was read
    double[MOST_COLUMNS * MOST_LEAF_ROWS] columns, points  # their values by column, and by row


cdef class TreeSearch:
    cdef KdTree tree
    cdef RowReader reader
    cdef object pool
    cdef Norm norm
    cdef Shape shape
    cdef double[::1] blocks, least_cores
    cdef const double[::1] cores
    cdef const int32_t[::1] row_labels
    cdef int32_t[::1] node_labels, least_ranks
    cdef const Py_ssize_t[:] branches  # the nodes that are not leaves, each after those below it

    cdef int pack_leaves(self, Task* task) except -1 nogil
    cdef int label_leaves(self, Task* task) except -1 nogil
    # For walks by label, which read up to a vector past their end.
    cdef set_labels(self, const int32_t[::1] row_labels)
    cdef void prepare(self, Walk* walk, bint by_label) noexcept nogil
    cdef void fill_lists(self, Walk* walk, Py_ssize_t leaf) noexcept nogil
    # Adds row i of this leaf to a walk by label.
    cdef void enlist(self, Walk* walk, const Node* leaf, Py_ssize_t i, double bound) noexcept nogil
    # A lane whose `length` then equals its `bound` holds its nearest, and no lane of its label has a nearer.
    # For any other lane, `length` is a lower bound, and `nearest` is -1.
    cdef void seek(self, Walk* walk, Py_ssize_t leaf) noexcept nogil


cdef inline Py_ssize_t add_lane(Walk* walk, int32_t row, const double* first, Py_ssize_t step) noexcept nogil:
    cdef Py_ssize_t j, lane = walk.count, d = walk.d
    walk.count += 1
    walk.row[lane] = row
    walk.limit[lane] = walk.tied[lane] = walk.rank[lane] = INFINITY
    for j in range(d):
        walk.columns[j * MOST_LEAF_ROWS + lane] = walk.points[lane * d + j] = first[j * step]
    return lane


cdef inline Py_ssize_t add_row(Walk* walk, const Node* leaf, Py_ssize_t i) noexcept nogil:
    return add_lane(walk, i, walk.blocks + leaf.start * walk.d + i - leaf.start, leaf.stop - leaf.start)


cdef inline double box_sum(Norm norm, const double* box, const double* point, Py_ssize_t d) noexcept nogil:
    cdef double total = 0, inside
    cdef Py_ssize_t j
    for j in range(d):
        inside = point[j] if point[j] > box[j] else box[j]
        inside = inside if inside < box[d + j] else box[d + j]
        total = add_difference(norm, total, point[j] - inside)
    return total

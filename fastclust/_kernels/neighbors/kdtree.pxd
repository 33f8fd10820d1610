from libc.stdint cimport int32_t


cdef enum:
    # Cuts below this depth count as equal, and are joined into a balanced tree. So recursion is shallow.
    DEEPEST_CUT = 64
    # The limits of searches.
    MOST_LEAF_ROWS = 64  # one bit each
    MOST_COLUMNS = 24


cdef inline double missing_place() noexcept nogil:
    # Where a missing value lies: so far beyond all others that the first cuts part rows that lack a column.
    return 2.0 ** 505


# Nodes lie in preorder: the root is node 0, and the left child of node i is node i + 1.
cdef struct Node:
    int32_t start, stop  # its rows are order[start:stop]
    int32_t right        # 0 for a leaf
    int32_t parent       # -1 for the root


cdef class KdTree:
    cdef readonly Py_ssize_t n, d
    cdef Py_ssize_t n_nodes
    cdef readonly object order   # int32 (n,): the rows, leaf after leaf, ascending within each
    cdef readonly object nodes   # int32 (n_nodes, 4): the fields of Node
    cdef readonly object boxes   # float64 (n_nodes, 2, d): the least and greatest values of each node's rows
    cdef readonly object leaves  # int32: the nodes that are leaves, from left to right
    # The same four, for kernels.
    cdef const int32_t* row_at
    cdef const Node* node_at
    cdef const double* box_at
    cdef const int32_t* leaf_at

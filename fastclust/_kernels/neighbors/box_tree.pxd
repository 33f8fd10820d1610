cdef enum:
    FAN_BITS = 3
    FAN = 1 << FAN_BITS
    MOST_LEVELS = 3
    BOX_COLUMNS = 4  # at most: the sweep in bench/test_kmeans_sweep.py


# Node i of level 0 holds leaves `FAN * i` and on. One of a higher level holds nodes of the next lower.
cdef struct BoxNode:
    Py_ssize_t level, index


cdef class BoxTree:
    cdef readonly Py_ssize_t parts  # the nodes of the top level
    cdef Py_ssize_t top, leaves
    cdef Py_ssize_t[MOST_LEVELS + 1] firsts  # the number of the first node in each level
    cdef double[:, :, :, ::1] boxes  # [node, low or high, column, child]; children that it lacks are empty


cdef inline Py_ssize_t number_of(BoxTree tree, BoxNode node) noexcept nogil:
    return tree.firsts[node.level] + node.index


cdef inline Py_ssize_t count_children(BoxTree tree, BoxNode node) noexcept nogil:
    cdef Py_ssize_t last_child = (tree.leaves - 1) >> FAN_BITS * node.level
    return min(last_child + 1 - FAN * node.index, <Py_ssize_t>FAN)


cdef inline BoxNode child_of(BoxNode node, Py_ssize_t child) noexcept nogil:
    # At level -1 the index is that of a leaf.
    return BoxNode(node.level - 1, FAN * node.index + child)

# Searches of a kd-tree keep each leaf's rows column after column, so that a vector holds several rows:
# value j of row r of a leaf of `count` rows is `block[j * count + r]`. Reads may run a panel past the end.
from ..core.tile cimport Norm, add_difference
from .kdtree cimport Node


cdef enum:
    MOST_LEAF_ROWS = 64  # one bit each
    MOST_COLUMNS = 24


cdef inline Py_ssize_t sibling_of(const Node* nodes, Py_ssize_t node) noexcept nogil:
    cdef Py_ssize_t parent = nodes[node].parent
    return parent + 1 + nodes[parent].right - node


cdef inline double box_sum(Norm norm, const double* box, const double* point, Py_ssize_t d) noexcept nogil:
    cdef double total = 0, inside
    cdef Py_ssize_t j
    for j in range(d):
        inside = point[j] if point[j] > box[j] else box[j]
        inside = inside if inside < box[d + j] else box[d + j]
        total = add_difference(norm, total, point[j] - inside)
    return total

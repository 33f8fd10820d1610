# Searches of a kd-tree keep each leaf's rows column after column, so that a vector holds several rows:
# value j of row r of a leaf of `count` rows is `block[j * count + r]`. Reads may run a panel past the end.
from .kdtree cimport Node
from ..core.simd cimport LANES64, f64v, load64, splat64
from ..core.tile cimport Norm, add_gap, add_gaps


cdef enum:
    MOST_LEAF_ROWS = 64  # one bit each
    MOST_COLUMNS = 24


cdef inline Py_ssize_t sibling_of(const Node* nodes, Py_ssize_t node) noexcept nogil:
    cdef Py_ssize_t parent = nodes[node].parent
    return parent + 1 + nodes[parent].right - node


cdef inline void leaf_sums(
    Norm norm, const double* block, Py_ssize_t count, const double* point, Py_ssize_t d, f64v* sums
) noexcept nogil:
    # Two vectors of distances, from the rows that start at `block`.
    cdef f64v value, first = splat64(0), second = splat64(0)
    cdef Py_ssize_t j
    for j in range(d):
        value = splat64(point[j])
        first = add_gaps(norm, first, value - load64(block + j * count))
        second = add_gaps(norm, second, value - load64(block + j * count + LANES64))
    sums[0], sums[1] = first, second


cdef inline double box_sum(Norm norm, const double* box, const double* point, Py_ssize_t d) noexcept nogil:
    cdef double total = 0, inside
    cdef Py_ssize_t j
    for j in range(d):
        inside = point[j] if point[j] > box[j] else box[j]
        inside = inside if inside < box[d + j] else box[d + j]
        total = add_gap(norm, total, point[j] - inside)
    return total

from libc.stdint cimport int64_t

from .merge_order cimport STRETCH
from .simd cimport LANES64, splat64, store64


# SciPy's matrix, written merge by merge where the merges come in their final order.
cdef struct Cluster:
    int number, size


cdef struct Tree:
    Py_ssize_t n, merges
    double* matrix
    Cluster* clusters  # at the place of its lowest row
    int64_t* edges     # of the spanning tree, or NULL


cdef inline void note_merge(Tree* tree, Py_ssize_t low, Py_ssize_t high, double height) noexcept nogil:
    cdef double* merge = tree.matrix + 4 * tree.merges
    cdef Cluster a = tree.clusters[low], b = tree.clusters[high]
    merge[0], merge[1] = min(a.number, b.number), max(a.number, b.number)
    merge[2], merge[3] = height, a.size + b.size
    tree.clusters[low] = Cluster(tree.n + tree.merges, a.size + b.size)
    tree.merges += 1


cdef inline Py_ssize_t width_for(Py_ssize_t n) noexcept nogil:
    # Of a row that holds whole vectors, and enough of them for `least`.
    return max((n + 7) // 8 * 8, <Py_ssize_t>STRETCH)


cdef inline Py_ssize_t stride_for(Py_ssize_t n) noexcept nogil:
    return width_for(n) | 8  # no power of two, which would alias


cdef inline double* filled(double* row, Py_ssize_t width, double value) noexcept nogil:
    cdef Py_ssize_t v
    for v in range(width // LANES64):
        store64(row + v * LANES64, splat64(value))
    return row

"""Single linkage of a few items. In the order of Prim's algorithm, each may as well join the one before."""

from libc.math cimport INFINITY

from .merge_order cimport Link, least
from .simd cimport LANES64, count_bits, f64v, first_bit, load64, max64, min64, not_above64, splat64, store64
from .small cimport Tree, filled, note_merge, stride_for, width_for
from .square cimport complete_square


cdef inline int place_of(int* joined, int row) noexcept nogil:
    while joined[row] != row:
        joined[row] = joined[joined[row]]
        row = joined[row]
    return row


cdef inline void link(Tree* tree, int* joined, int i, int j, double height) noexcept nogil:
    cdef int a = place_of(joined, i), b = place_of(joined, j)
    if a != b:
        joined[max(a, b)] = min(a, b)
        note_merge(tree, min(a, b), max(a, b), height)


cdef void link_ties(Tree* tree, const double* square, int* joined, double height, int count) noexcept nogil:
    # By the lower row and then the higher, as the edges of the spanning tree go.
    cdef Py_ssize_t v, i = 0, merges = tree.merges + count
    cdef f64v some
    cdef unsigned lanes
    while tree.merges < merges:
        for v in range(i // LANES64, width_for(tree.n) // LANES64):
            some = load64(square + i * stride_for(tree.n) + v * LANES64)
            lanes = not_above64(some, splat64(height)) & not_above64(splat64(height), some)
            while lanes and tree.merges < merges:
                link(tree, joined, i, v * LANES64 + first_bit(lanes), height)
                lanes &= lanes - 1
        i += 1


cdef void merge_single(Tree* tree, double* square, double* room) noexcept nogil:
    cdef Py_ssize_t i, j, v, rank, n = tree.n, width = width_for(n), stride = stride_for(n)
    cdef double* reaches = filled(room, width, INFINITY)
    cdef double* closed = filled(room + stride, width, -INFINITY)
    cdef double* lengths = filled(room + 2 * stride, width, INFINITY)
    cdef int* by_length = <int*>filled(room + 3 * stride, width, 0)
    cdef int* equals = by_length + n
    cdef int* path = <int*>(room + 4 * stride)
    cdef int* joined = path + n
    cdef const double* row
    cdef Link nearest = Link(0, 0)
    for i in range(n):
        joined[i] = i
        for j in range(n, width):
            square[i * stride + j] = INFINITY
    complete_square(square, n, stride, INFINITY)
    path[0] = 0
    for i in range(n - 1):
        row, closed[nearest.position] = square + nearest.position * stride, INFINITY
        for v in range(width // LANES64):
            j = v * LANES64
            store64(reaches + j, max64(min64(load64(reaches + j), load64(row + j)), load64(closed + j)))
        nearest = least(reaches, width)
        if not nearest.distance < INFINITY:
            return
        path[i + 1], lengths[i] = nearest.position, nearest.distance
    for i in range(n - 1):
        rank = 0
        for v in range(width // LANES64):
            rank += LANES64 - count_bits(not_above64(splat64(lengths[i]), load64(lengths + v * LANES64)))
        by_length[rank], equals[rank] = i, equals[rank] + 1
    while tree.merges < n - 1:
        i = by_length[tree.merges]
        if equals[tree.merges] == 1:
            link(tree, joined, path[i], path[i + 1], lengths[i])
        else:
            link_ties(tree, square, joined, lengths[i], equals[tree.merges])

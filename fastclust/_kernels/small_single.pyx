"""Single linkage of a few items. In the order of Prim's algorithm, each may as well join the one before."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t

from .merge_order cimport Link, least
from .simd cimport LANES64, count_bits, f64v, first_bit, load64, max64, min64, not_above64, splat64, store64
from .roots cimport find_root
from .small cimport Tree, filled, note_merge, stride_for, width_for
from .square cimport complete_square


cdef inline void link(Tree* tree, int32_t* joined, int i, int j, double height) noexcept nogil:
    cdef int a = find_root(joined, i), b = find_root(joined, j)
    if a != b:
        joined[max(a, b)] = min(a, b)
        if tree.edges != NULL:
            tree.edges[2 * tree.merges], tree.edges[2 * tree.merges + 1] = i, j
        note_merge(tree, min(a, b), max(a, b), height)


cdef void link_ties(
    Tree* tree, const double* square, int32_t* joined, double height, int count
) noexcept nogil:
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
    cdef int32_t* joined = <int32_t*>(path + n)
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
        if equals[tree.merges] == 1 and tree.edges == NULL:
            link(tree, joined, path[i], path[i + 1], lengths[i])
        else:
            link_ties(tree, square, joined, lengths[i], equals[tree.merges])

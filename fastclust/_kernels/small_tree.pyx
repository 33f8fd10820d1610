"""The whole tree of a few items in one call, since preparing any other route takes longer than this."""

from cpython.bytes cimport PyBytes_AS_STRING, PyBytes_FromStringAndSize
from libc.math cimport sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from .arrays cimport Grid, address_of
from .clusters cimport CENTROID, WARD, Method
from .plain cimport is_ordinary, plain_array, source_of
from .simd cimport LANES64
from .small cimport Cluster, Tree, stride_for
from .small_closest cimport closest_rows, merge_closest
from .small_single cimport SINGLE_ROWS, merge_single
from .source cimport Block, RowSource, Source, condensed_start

import numpy as np

from .clusters import Method as Methods
from .source import GivenSource


cdef enum:
    SINGLE = -1
    # The most items whose distances are given: the sweep of bench/test_matrix_linkage.py.
    MOST_SINGLE = 512
    MOST_REDUCIBLE = 2200
    MOST = 2800
    HELD_NS = 2000  # for less work than this, the GIL is not worth releasing
    MOST_SPANNED = 50  # each edge is a search of the whole square: bench/test_tiny.py

cdef dict METHODS = {"single": SINGLE, **{method.name.lower(): int(method) for method in Methods}}
cdef object empty = np.empty, INT64 = np.dtype(np.int64)
cdef int64_t[MOST] COUNTING
COUNTING[:] = range(MOST)


cdef inline bint is_small(Py_ssize_t n, int method, Source source):
    # Distances that must be computed are one block of their source.
    if source is None or type(source) is GivenSource:
        return 2 <= n <= (MOST_SINGLE if method == SINGLE else MOST_REDUCIBLE if method < CENTROID else MOST)
    return 2 <= n <= source.side


cdef inline Py_ssize_t square_rows(Py_ssize_t n, int method, bint given) noexcept nogil:
    # Given distances are read where they lie, if their rows hold a vector.
    return 0 if given and method != SINGLE and n > LANES64 else n


cdef inline Py_ssize_t room_for(Py_ssize_t n, int method, bint given) noexcept nogil:
    cdef Py_ssize_t merging_rows = SINGLE_ROWS if method == SINGLE else closest_rows(n)
    return stride_for(n) * (2 + square_rows(n, method, given) + merging_rows)


cdef int merge_all(
    Tree* tree, int method, Source source, const double* condensed, double* room
) except -1 nogil:
    # The distances come from the `source`, whose scratch follows the room, or else are `condensed`.
    cdef Py_ssize_t i, n = tree.n, stride = stride_for(n), rows = square_rows(n, method, source is None)
    cdef int64_t* starts = <int64_t*>(room + stride)
    cdef double* square = room + 2 * stride
    cdef double* scratch = room + room_for(n, method, source is None)
    cdef Block block = Block(&COUNTING[0], n, &COUNTING[0], n, square, stride, scratch, True)
    tree.clusters = <Cluster*>room
    for i in range(n):
        tree.clusters[i], starts[i] = Cluster(i, 1), i * stride if rows else condensed_start(n, i)
    if source is not None:
        source.fill(&block)
    for i in range(rows - 1 if source is None else 0):
        memcpy(square + i * stride + i + 1, condensed + condensed_start(n, i) + i + 1, 8 * (n - 1 - i))
    if rows:
        condensed = square
    if method == SINGLE:
        merge_single(tree, square, square + rows * stride)
    else:
        merge_closest(tree, <Method>method, condensed, starts, square + rows * stride)
    return 0


cdef object build(Py_ssize_t n, int method, Source source, const double* condensed, int64_t* edges):
    cdef Py_ssize_t size = room_for(n, method, source is None)
    cdef Py_ssize_t scratch = 0 if source is None else source.scratch_size
    storage, matrix = PyBytes_FromStringAndSize(NULL, 8 * (size + scratch + 8)), empty((n - 1, 4))
    cdef double* room = <double*>PyBytes_AS_STRING(storage)
    room += -<size_t>room % 64 // 8
    cdef Tree tree = Tree(n, 0, <double*>address_of(matrix), NULL, edges)
    if not isinstance(source, RowSource):  # which needs no zeros in its scratch
        memset(room + size, 0, 8 * scratch)
    if n * n * (1 if source is None else source.pair_ns) < HELD_NS:
        merge_all(&tree, method, source, condensed, room)
    else:
        with nogil:
            merge_all(&tree, method, source, condensed, room)
    return matrix if tree.merges == n - 1 else None


def small_tree(Source source, method):
    """SciPy's matrix, or None if the items are too many or a distance overflows."""
    if is_small(source.n, METHODS[method], source):
        return build(source.n, METHODS[method], source, NULL, NULL)


def small_mst(Source source):
    """The edges and lengths of the spanning tree, or None as from `small_tree`."""
    if source is None or source.n > MOST_SPANNED or not is_small(source.n, SINGLE, source):
        return None
    edges = empty((source.n - 1, 2), INT64)
    matrix = build(source.n, SINGLE, source, NULL, <int64_t*>address_of(edges))
    return None if matrix is None else (edges, matrix[:, 2].copy())


cdef object from_distances(const double* condensed, Py_ssize_t size, int method):
    cdef Py_ssize_t n = <Py_ssize_t>sqrt(2 * size) + 1
    if n * (n - 1) != 2 * size or not is_small(n, method, None):
        return None
    return build(n, method, None, condensed, NULL) if is_ordinary(condensed, size, False) else None


def plain_tree(values, name, metric, dict recipes, bint as_scipy):
    """`small_tree` of unchecked rows or condensed distances, or None unless all is plainly in order.

    `as_scipy`: a vector holds distances whatever the metric.
    """
    number = METHODS.get(name) if type(name) is str else None
    if number is None or not (metric is None or type(metric) is str):
        return None
    cdef int method = number
    cdef bint given = metric is not None and metric == "precomputed"
    cdef Grid grid
    values = plain_array(values, MOST * MOST // 2 if given or as_scipy else 0, &grid)
    if values is None:
        return None
    if (given or as_scipy) and grid.dimensions == 1:
        return from_distances(<const double*>grid.data, grid.n, method)
    if method >= WARD and metric is not None and metric != "euclidean":
        return None
    cdef Source source = source_of(values, grid, metric, recipes)
    if source is not None and is_small(source.n, method, source):
        return build(source.n, method, source, NULL, NULL)

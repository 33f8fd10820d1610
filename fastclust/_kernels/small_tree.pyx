"""The whole tree of a few items in one call, since preparing any other route takes longer than this."""

from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from .clusters cimport CENTROID, WARD, Method
from .extent cimport Extent, extent_of
from .simd cimport LANES64
from .small cimport Cluster, Tree, stride_for
from .small_closest cimport closest_rows, merge_closest
from .small_single cimport SINGLE_ROWS, merge_single
from .source cimport Block, RowSource, Source, condensed_start

import numpy as np

from .clusters import Method as Methods
from .source import GivenSource, NormSource


cdef enum:
    SINGLE = -1
    # The most items whose distances are given: the sweep of bench/test_matrix_linkage.py.
    MOST_SINGLE = 512
    MOST_REDUCIBLE = 2200
    MOST = 2800
    MOST_VALUES = 50000  # in rows that `plain_tree` takes

cdef dict METHODS = {"single": SINGLE, **{method.name.lower(): int(method) for method in Methods}}
cdef object empty = np.empty, ndarray = np.ndarray, FLOAT64 = np.dtype(np.float64)
cdef int64_t[MOST] COUNTING
COUNTING[:] = range(MOST)


cdef inline bint is_small(Py_ssize_t n, int method, Source source):
    # Distances that must be computed are one block of their source.
    if source is None or type(source) is GivenSource:
        return 2 <= n <= (MOST_SINGLE if method == SINGLE else MOST_REDUCIBLE if method < CENTROID else MOST)
    return 2 <= n <= source.side


cdef inline double* address_of(array) except NULL:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)
    cdef double* address = <double*>view.buf
    PyBuffer_Release(&view)
    return address


cdef object build(Py_ssize_t n, int method, Source source, const double* condensed):
    # The distances come from the `source`, or else are `condensed`.
    cdef bint in_place = source is None and method != SINGLE and n > LANES64
    cdef Py_ssize_t i, stride = stride_for(n), square_rows = 0 if in_place else n
    cdef Py_ssize_t size = stride * (2 + square_rows + (SINGLE_ROWS if method == SINGLE else closest_rows(n)))
    storage, matrix = empty(size + 8 + (0 if source is None else source.scratch_size)), empty((n - 1, 4))
    cdef double* room = address_of(storage)
    room += -<size_t>room % 64 // 8
    cdef Tree tree = Tree(n, 0, address_of(matrix), <Cluster*>room)
    cdef int64_t* starts = <int64_t*>(room + stride)
    cdef double* square = room + 2 * stride
    cdef const double* upper
    cdef Block block = Block(&COUNTING[0], n, &COUNTING[0], n, square, stride, room + size, True)
    if source is not None and not isinstance(source, RowSource):  # which needs no zeros in its scratch
        memset(block.scratch, 0, source.scratch_size * sizeof(double))
    with nogil:
        for i in range(n):
            tree.clusters[i], starts[i] = Cluster(i, 1), condensed_start(n, i) if in_place else i * stride
        if source is not None:
            source.fill(&block)
        for i in range(square_rows - 1 if source is None else 0):
            memcpy(square + i * stride + i + 1, condensed + condensed_start(n, i) + i + 1, 8 * (n - 1 - i))
        room, upper = square + square_rows * stride, condensed if in_place else <const double*>square
        if method == SINGLE:
            merge_single(&tree, square, room)
        else:
            merge_closest(&tree, <Method>method, upper, starts, room)
    return matrix if tree.merges == n - 1 else None


def small_tree(Source source, method):
    """SciPy's matrix, or None if the items are too many or a distance overflows."""
    if is_small(source.n, METHODS[method], source):
        return build(source.n, METHODS[method], source, NULL)


cdef inline bint is_ordinary(Extent extent) noexcept:
    # Such values are finite, and need no scale.
    return 1e-50 < max(extent.largest, -extent.least) < 1e50


cdef inline object as_doubles(values):
    if values.dtype is FLOAT64 and values.flags.carray:
        return values
    if values.dtype.kind in "biuf" and values.itemsize <= 8:
        return np.array(values, FLOAT64, order="C")


cdef object from_distances(values, int method):
    cdef Py_ssize_t size = len(values), n = <Py_ssize_t>sqrt(2 * size) + 1
    if n * (n - 1) != 2 * size or not is_small(n, method, None) or (values := as_doubles(values)) is None:
        return None
    cdef const double[::1] condensed = values
    cdef Extent extent = extent_of(&condensed[0], size)
    return build(n, method, None, &condensed[0]) if extent.least == 0 and is_ordinary(extent) else None


cdef object from_rows(values, int method, metric, dict norms):
    cdef Py_ssize_t n = len(values), size = values.size
    if metric is None and n * n != size:  # a square may hold distances
        metric = "euclidean"
    if metric not in norms or (method >= WARD and metric != "euclidean"):
        return None
    if not 0 < size <= MOST_VALUES or (values := as_doubles(values)) is None:
        return None
    norm, shape, _ = norms[metric]
    cdef RowSource source = NormSource(values, norm, shape)
    if is_small(n, method, source) and is_ordinary(extent_of(&source.points[0, 0], size)):
        return build(n, method, source, NULL)


def plain_tree(values, method, metric, dict norms):
    """`small_tree` of unchecked rows under one of the `norms`, or of condensed "precomputed" distances.

    None unless all is plainly in order. So the usual checks meet every fault, and name it.
    """
    if type(values) is not ndarray or type(method) is not str or not (metric is None or type(metric) is str):
        return None
    cdef int dimensions = values.ndim if method in METHODS else 0
    if dimensions == 1 and metric == "precomputed":
        return from_distances(values, METHODS[method])
    if dimensions == 2:
        return from_rows(values, METHODS[method], metric, norms)

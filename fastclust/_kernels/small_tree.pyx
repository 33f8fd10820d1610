"""The whole tree of a few items in one call, since preparing any other route takes longer than this."""

from cpython.buffer cimport PyBUF_WRITABLE, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memcpy, memset

from .clusters cimport WARD, Method
from .extent cimport Extent, extent_of
from .merge_order cimport STRETCH
from .simd cimport LANES64, load64, store64
from .small_merges cimport SPARE_ROWS, Square, merge_closest, merge_single
from .source cimport Block, RowSource, Source
from .square cimport complete_square

import numpy as np

from .clusters import Method as Methods
from .source import GivenSource, NormSource


cdef enum:
    SINGLE = -1
    # The most items whose distances are given: the sweep of bench/test_matrix_linkage.py.
    MOST_GIVEN = 2800  # whose square takes 64 MB, and so always fits
    MOST_GIVEN_SINGLE = 512
    MOST_VALUES = 50000  # in rows that `plain_tree` takes

cdef dict METHODS = {"single": SINGLE, **{method.name.lower(): int(method) for method in Methods}}
cdef object empty = np.empty, ndarray = np.ndarray, FLOAT64 = np.dtype(np.float64)
cdef int64_t[MOST_GIVEN] COUNTING
COUNTING[:] = range(MOST_GIVEN)


cdef inline bint is_small(Py_ssize_t n, int method, Source source):
    # Distances that must be computed are one block of their source.
    if source is None or type(source) is GivenSource:
        return 2 <= n <= (MOST_GIVEN_SINGLE if method == SINGLE else MOST_GIVEN)
    return 2 <= n <= source.side


cdef inline double* address_of(array) except NULL:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_WRITABLE)
    cdef double* address = <double*>view.buf
    PyBuffer_Release(&view)
    return address


cdef inline void finish_row(double* row, Py_ssize_t i, const Square* square, bint squared) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(square.n, square.width):
        row[j] = INFINITY
    if squared:
        for j in range(i // LANES64, square.width // LANES64):
            store64(row + j * LANES64, load64(row + j * LANES64) * load64(row + j * LANES64))


cdef object build(Py_ssize_t n, int method, Source source, const double* condensed):
    # The distances come from the `source`, or else are `condensed`.
    cdef Square square
    square.n, square.merges, square.width = n, 0, max((n + 7) // 8 * 8, <Py_ssize_t>STRETCH)
    square.stride = square.width | 8  # no power of two, which would alias
    cdef Py_ssize_t i, size = (n + SPARE_ROWS) * square.stride
    room, matrix = empty(size + 8 + (0 if source is None else source.scratch_size)), empty((n - 1, 4))
    square.distances, square.matrix = address_of(room), address_of(matrix)
    square.distances += -<size_t>square.distances % 64 // 8
    cdef Block block = Block(
        &COUNTING[0], n, &COUNTING[0], n, square.distances, square.stride, square.distances + size, True
    )
    if source is not None and not isinstance(source, RowSource):  # which needs no zeros in its scratch
        memset(block.scratch, 0, source.scratch_size * sizeof(double))
    with nogil:
        if source is not None:
            source.fill(&block)
        for i in range(n):
            if source is None:
                memcpy(block.out + i * block.stride + i + 1, condensed, (n - 1 - i) * sizeof(double))
                condensed += n - 1 - i
            finish_row(block.out + i * block.stride, i, &square, method >= WARD)
        complete_square(&block, INFINITY)
        if method == SINGLE:
            merge_single(&square)
        else:
            merge_closest(&square, <Method>method)
    return matrix if square.merges == n - 1 else None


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

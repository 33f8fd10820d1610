# A memoryview takes a quarter of a microsecond to make, which is too long for the calls on a few rows.
from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_IsContiguous, PyBuffer_Release, PyObject_GetBuffer


# An array that its holder keeps alive. One dimension is one column.
cdef struct Grid:
    void* data
    Py_ssize_t n, d
    int dimensions
    bint packed  # in C order, and aligned


cdef inline Grid grid_of(array) except *:
    cdef Py_buffer view
    PyObject_GetBuffer(array, &view, PyBUF_STRIDES)
    cdef Grid grid = Grid(
        view.buf, view.shape[0] if view.ndim else 1, view.shape[1] if view.ndim > 1 else 1, view.ndim,
        PyBuffer_IsContiguous(&view, c"C") and <size_t>view.buf % view.itemsize == 0,
    )
    PyBuffer_Release(&view)
    return grid


cdef inline void* address_of(array) except NULL:
    return grid_of(array).data

"""Reads rows of any dtype and layout as float64, one at a time, so that X is never copied whole."""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, NAN, ldexp, sqrt
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from ..core.minmax cimport largest_size
from ..core.simd cimport LANES64, f64v, load64, splat64, total64

import numpy as np


ctypedef fused Stored:
    int8_t
    int16_t
    int32_t
    int64_t
    uint8_t
    uint16_t
    uint32_t
    uint64_t
    float
    double
    long double


cdef inline void convert(
    const Table* table, const char* source, Py_ssize_t count, double* out, Stored value
) noexcept nogil:
    cdef Py_ssize_t j, byte, size = sizeof(Stored)
    if table.swapped:
        for j in range(count):
            for byte in range(size):
                (<char*>&value)[byte] = source[j * table.column_step + size - 1 - byte]
            out[j] = <double>value
    elif table.column_step == size:  # a constant step lets the compiler use vectors
        for j in range(count):
            memcpy(&value, source + j * size, size)
            out[j] = <double>value
    else:
        for j in range(count):
            memcpy(&value, source + j * table.column_step, size)
            out[j] = <double>value


cdef inline double half_value(int bits) noexcept nogil:
    cdef int exponent = bits >> 10 & 31, fraction = bits & 1023
    cdef double size = (fraction + 1024 * (exponent > 0)) * 2.0 ** -25 * <double>(1u << max(exponent, 1))
    if exponent == 31:
        size = NAN if fraction else INFINITY
    return -size if bits >> 15 else size


cdef inline double sum_of_squares(const double* values, Py_ssize_t count) noexcept nogil:
    cdef f64v squares = splat64(0)
    cdef Py_ssize_t j, whole = count - count % LANES64
    for j in range(count // LANES64):
        squares += load64(values + j * LANES64) * load64(values + j * LANES64)
    cdef double total = total64(squares)
    for j in range(whole, count):
        total += values[j] * values[j]
    return total


cdef inline void multiply(double* values, Py_ssize_t count, double factor) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(count):
        values[j] *= factor


cdef bint normalize(double* values, Py_ssize_t count) noexcept nogil:
    cdef double squares = sum_of_squares(values, count)
    if not 1e-280 < squares < 1e280:
        multiply(values, count, ldexp(1, 600 if squares < 1 else -600))
        squares = sum_of_squares(values, count)
    if squares > 0:
        multiply(values, count, 1 / sqrt(squares))
    return squares > 0


cdef void convert_row(const Table* table, Py_ssize_t i, double* out) noexcept nogil:
    cdef const char* row = row_address(table, i)
    cdef Py_ssize_t j, count = row_size(table, i), size = table.itemsize
    if table.kind == c"f" and size == 4:
        convert(table, row, count, out, <float>0)
    elif table.kind == c"f" and size == 8:
        convert(table, row, count, out, <double>0)
    elif table.kind == c"f" and size > 8:
        convert(table, row, count, out, <long double>0)
    elif table.kind == c"i":
        if size == 1:
            convert[int8_t](table, row, count, out, 0)
        elif size == 2:
            convert[int16_t](table, row, count, out, 0)
        elif size == 4:
            convert[int32_t](table, row, count, out, 0)
        else:
            convert[int64_t](table, row, count, out, 0)
    elif size == 1:
        convert[uint8_t](table, row, count, out, 0)
    elif size == 2:
        convert[uint16_t](table, row, count, out, 0)
        if table.kind == c"f":
            for j in range(count):
                out[j] = half_value(<int>out[j])
    elif size == 4:
        convert[uint32_t](table, row, count, out, 0)
    else:
        convert[uint64_t](table, row, count, out, 0)
    if table.unit:
        normalize(out, count)
    elif table.scale != 1:
        multiply(out, count, table.scale)


cdef class RowReader:
    """A dense array, or the three arrays of a canonical CSR matrix with `d` columns."""

    def __init__(
        self, values, Py_ssize_t d, const int64_t[::1] starts, const int32_t[::1] columns,
        double scale, bint unit,
    ):
        cdef Table* table = &self.table
        cdef bint sparse = starts is not None
        cdef Py_buffer view
        dtype = values.dtype
        self.owners = (values, starts, columns)
        PyObject_GetBuffer(values, &view, PyBUF_STRIDES)
        table.data, table.itemsize = <const char*>view.buf, view.itemsize
        table.row_step, table.column_step = view.strides[0], view.strides[view.ndim - 1]
        PyBuffer_Release(&view)
        table.n = starts.shape[0] - 1 if sparse else len(values)
        table.d = d
        table.kind, table.swapped = ord(dtype.kind), not dtype.isnative
        table.starts = &starts[0] if sparse else NULL
        table.columns = &columns[0] if sparse and columns.shape[0] else NULL
        table.scale, table.unit = scale, unit
        cdef bint plain = (
            table.kind == c"f" and table.itemsize in (4, 8) and not (unit or table.swapped) and scale == 1
            and (table.column_step == table.itemsize or (d == 1 and not sparse))
            and (<size_t>table.data | table.row_step) % table.itemsize == 0
        )
        table.plain_size = table.itemsize if plain else 0
        table.plain32 = table.plain_size == 4 and not sparse
        table.plain64 = table.plain_size == 8 and not sparse

    @property
    def plain_float32(self):
        """Whether kernels can use the rows as they are, as C arrays of floats."""
        return self.table.plain32

    def magnitude(self, Py_ssize_t start, Py_ssize_t stop):
        """The largest absolute value in these rows, or inf if one is NaN or infinite."""
        cdef const Table* table = &self.table
        cdef const char* first = row_address(table, start)
        cdef bint packed = table.starts != NULL or table.row_step == table.d * table.itemsize
        cdef double[::1] scratch = None if packed and table.plain_size else np.empty(table.d)
        cdef Py_ssize_t i, size = row_address(table, stop) - first
        cdef double largest = 0
        with nogil:
            if packed and table.plain_size == 4:
                largest = largest_size(<const float*>first, size // 4)
            elif packed and table.plain_size == 8:
                largest = largest_size(<const double*>first, size // 8)
            else:
                for i in range(start, stop):
                    largest = max(largest, largest_size(read_row(table, i, &scratch[0]), row_size(table, i)))
        return largest

    def first_zero_row(self, Py_ssize_t start, Py_ssize_t stop):
        """The first of these rows that is all zeros, or -1."""
        cdef const Table* table = &self.table
        cdef double[::1] scratch = np.empty(table.d)
        cdef Py_ssize_t i, found = -1
        with nogil:
            for i in range(start, stop):
                if largest_size(read_row(table, i, &scratch[0]), row_size(table, i)) == 0:
                    found = i
                    break
        return found

    def gather(self, const int64_t[::1] chosen, double[:, ::1] out):
        """Write the chosen rows, dense, into `out`."""
        cdef const Table* table = &self.table
        cdef double[::1] scratch = np.empty(table.d)
        cdef const double* values
        cdef Py_ssize_t r, i, j
        with nogil:
            for r in range(chosen.shape[0]):
                i = chosen[r]
                values = read_row(table, i, &scratch[0])
                if table.starts == NULL:
                    memcpy(&out[r, 0], values, table.d * sizeof(double))
                else:
                    memset(&out[r, 0], 0, table.d * sizeof(double))
                    for j in range(row_size(table, i)):
                        out[r, table.columns[table.starts[i] + j]] = values[j]

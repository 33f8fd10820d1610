from libc.stdint cimport int32_t, int64_t

from ..core.simd cimport prefetch


# Values as the user holds them: any real dtype, byte order and strides, or canonical CSR.
cdef struct Table:
    const char* data
    Py_ssize_t n, d
    Py_ssize_t row_step, column_step, itemsize  # in bytes
    char kind                                   # NumPy's dtype.kind
    bint swapped
    # `plain_size` is negated for dense rows that would be plain but for an origin and factors.
    int plain_size                              # `itemsize` if rows are aligned C arrays of floats, else 0
    bint plain32, plain64                       # that, and dense
    const int64_t* starts                       # CSR's indptr; NULL for dense rows
    const int32_t* columns                      # CSR's indices
    const double* origin                        # subtracted from each column of dense rows, or NULL
    const double* factors                       # which then multiply each column, or NULL
    bint fill_missing                           # whether NaN is read as the origin, which needs no factors
    double scale                                # a power of two that multiplies each value
    bint unit                                   # whether each row is divided by its length


cdef class RowReader:
    cdef Table table
    cdef object owners


cdef void convert_row(const Table* table, Py_ssize_t i, double* out) noexcept nogil
cdef bint normalize(double* values, Py_ssize_t count) noexcept nogil  # False if all are 0


cdef inline Py_ssize_t row_size(const Table* table, Py_ssize_t i) noexcept nogil:
    return table.d if table.starts == NULL else table.starts[i + 1] - table.starts[i]


cdef inline const char* row_address(const Table* table, Py_ssize_t i) noexcept nogil:
    return table.data + (i if table.starts == NULL else table.starts[i]) * table.row_step


cdef inline const double* read_row(const Table* table, Py_ssize_t i, double* scratch) noexcept nogil:
    # The `row_size` stored values of row i as doubles: in place where they can be, else in `scratch`.
    cdef const char* row = table.data + i * table.row_step
    cdef Py_ssize_t j
    if table.plain64:
        return <const double*>row
    if table.plain32:
        for j in range(table.d):
            scratch[j] = (<const float*>row)[j]
    elif table.plain_size == 8:
        return <const double*>row_address(table, i)
    else:
        convert_row(table, i, scratch)
    return scratch


cdef inline void prefetch_row(const Table* table, Py_ssize_t i) noexcept nogil:
    # The first lines are enough: the hardware follows a longer row by itself.
    cdef const char* row = row_address(table, i)
    cdef Py_ssize_t offset = 64, size = min(row_size(table, i) * table.itemsize, 512)
    prefetch(row)
    while offset < size:
        prefetch(row + offset)
        offset += 64
    prefetch(row + size - 1)
    if table.starts != NULL:
        for offset in range(0, min(row_size(table, i), 128) + 15, 16):
            prefetch(table.columns + table.starts[i] + offset)


cdef inline Py_ssize_t rows_ahead(const Table* table) noexcept nogil:
    # How many scattered rows to have on their way from memory.
    return 4 + 640 // (8 + table.d)

from libc.math cimport INFINITY, isnan
from libc.stdint cimport INT32_MAX, INT64_MAX, int32_t, int64_t

from ..core.tile cimport ABSOLUTES, SQUARES, Norm, Real, direct
from ..rows.row_reader cimport Table, read_row


# What a search did.
cdef struct SearchStats:
    Py_ssize_t moved      # rows whose label changed
    Py_ssize_t filtered   # pairs of a row and a centre that were scored in low precision
    Py_ssize_t decided    # pairs that then needed float64
    Py_ssize_t ties       # not 0 if some row is equally near to two nearest centres


# The centres of one run. An "rdist", or reduced distance, is a sum of squared or of absolute differences,
# before any root.
cdef class Centers:
    cdef readonly Py_ssize_t k, d
    cdef readonly object array
    cdef double* values
    # For sparse rows, each centre's rdist from the origin, as two parts of one sum, and the same in its
    # light columns alone.
    cdef double[:, ::1] sizes
    cdef int32_t[::1] nonzeros
    cdef Norm norm


cdef double sparse_rdist(
    Centers centers, Py_ssize_t c, const Table* table, Py_ssize_t i, const double* values
) noexcept nogil


cdef double present_rdist(
    const double* center, const Table* table, Py_ssize_t i, const double* values
) noexcept nogil


cdef inline const double* open_row(const Table* table, Py_ssize_t i, double* scratch) noexcept nogil:
    # As `read_row`, but only for `rdist`, which reads float32 rows in place.
    if table.plain32:
        return NULL
    return read_row(table, i, scratch)


cdef inline double dense_rdist(Norm norm, const Real* x, const double* y, Py_ssize_t d) noexcept nogil:
    return direct(SQUARES, x, y, d) if norm == SQUARES else direct(ABSOLUTES, x, y, d)


cdef inline double rdist(
    Centers centers, Py_ssize_t c, const Table* table, Py_ssize_t i, const double* values
) noexcept nogil:
    # The rdist that decides every label. `values` is row i, from `open_row` or `read_row`.
    cdef const double* center = centers.values + c * centers.d
    cdef double found
    if values == NULL:
        found = dense_rdist(centers.norm, <const float*>(table.data + i * table.row_step), center, centers.d)
    elif table.starts == NULL:
        found = dense_rdist(centers.norm, values, center, centers.d)
    else:
        return sparse_rdist(centers, c, table, i, values)
    return present_rdist(center, table, i, values) if isnan(found) else found


cdef inline Py_ssize_t closest(
    Centers centers, const int32_t* among, Py_ssize_t count, const Table* table, Py_ssize_t i,
    const double* values, double* rdists, SearchStats* stats,
) noexcept nogil:
    # The place in `among` of the centre nearest to row i. Ties go to the lowest centre.
    cdef Py_ssize_t place, ties = -1
    cdef int64_t best = INT64_MAX
    cdef double least = INFINITY
    for place in range(count):
        rdists[place] = rdist(centers, among[place], table, i, values)
        least = min(least, rdists[place])
    for place in range(count):  # without a branch, which would be a coin toss
        ties += rdists[place] == least
        best = min(best, <int64_t>(rdists[place] != least) << 62 | <int64_t>among[place] << 31 | place)
    stats.decided += count
    stats.ties += ties
    return best & INT32_MAX

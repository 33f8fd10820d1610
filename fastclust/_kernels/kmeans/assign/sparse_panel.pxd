# A sparse row against a panel of centres in float64, a vector of centres at a time.
#
# An rdist is the centre's size, changed at each stored value. That is only an estimate, to within the
# rounding of that size.
from libc.stdint cimport int32_t

from ...core.simd cimport LANES64, abs64, f64v, load64, splat64, store64
from ...core.tile cimport ABSOLUTES, SQUARES, Norm, Real
from ...rows.row_reader cimport Table, read_row, row_address, row_size


cdef enum:
    BATCH = 32  # rows that are estimated before any is used, so that their waits overlap


cdef struct Panel:
    double* columns  # at `[column * pitch + centre]`
    double* sizes    # lanes past the last centre read any finite values, and have `no_size()`
    Py_ssize_t pitch, vectors


cdef inline double no_size() noexcept nogil:
    return 1e305


cdef inline f64v add_change(Norm norm, f64v sums, double stored, const double* lanes) noexcept nogil:
    # The terms' sizes add up to at most five times the rdist and the centre's size.
    cdef f64v value = splat64(stored), center = load64(lanes)
    if norm == SQUARES:
        return sums + value * (value - splat64(2) * center)
    return sums + (abs64(value - center) - abs64(center))


cdef inline void estimate(
    Norm norm, Panel panel, const Real* values, const int32_t* columns, Py_ssize_t count, double* rdists
) noexcept nogil:
    cdef const double* lanes
    cdef f64v one, other
    cdef Py_ssize_t j, c = 0
    while c + LANES64 < panel.vectors * LANES64:
        one, other = load64(panel.sizes + c), load64(panel.sizes + c + LANES64)
        for j in range(count):
            lanes = panel.columns + c + columns[j] * panel.pitch
            one = add_change(norm, one, values[j], lanes)
            other = add_change(norm, other, values[j], lanes + LANES64)
        store64(rdists + c, one)
        store64(rdists + c + LANES64, other)
        c += 2 * LANES64
    if panel.vectors % 2:
        one, other = load64(panel.sizes + c), splat64(0)
        for j in range(count):  # in turn, so that neither sum waits
            one, other = other, add_change(norm, one, values[j], panel.columns + c + columns[j] * panel.pitch)
        store64(rdists + c, one + other)


cdef inline void estimate_row(
    Norm norm, Panel panel, const Table* table, Py_ssize_t i, double* rdists, double* scratch
) noexcept nogil:
    cdef const int32_t* columns = table.columns + table.starts[i]
    if table.plain_size == 4:
        estimate(norm, panel, <const float*>row_address(table, i), columns, row_size(table, i), rdists)
    else:
        estimate(norm, panel, read_row(table, i, scratch), columns, row_size(table, i), rdists)


cdef inline void estimate_rows(
    Norm norm, Panel panel, const Table* table, Py_ssize_t start, Py_ssize_t stop, double* rdists,
    double* scratch,
) noexcept nogil:
    # Each row gets `panel.vectors` vectors of `rdists`.
    cdef Py_ssize_t i
    for i in range(start, stop):
        if norm == SQUARES:
            estimate_row(SQUARES, panel, table, i, rdists, scratch)
        else:
            estimate_row(ABSOLUTES, panel, table, i, rdists, scratch)
        rdists += panel.vectors * LANES64

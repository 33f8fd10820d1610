"""Reads rows of any dtype and layout as float64, one at a time, so that X is never copied whole."""

from cpython.buffer cimport PyBUF_STRIDES, PyBuffer_Release, PyObject_GetBuffer
from libc.math cimport INFINITY, fabs, ldexp, sqrt
from libc.stdint cimport int8_t, int16_t, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.string cimport memcpy, memset

from ..core.dispatcher cimport Method, Step, Task, bind
from ..core.simd cimport LANES64, f64v, highest64, load64, lowest64, max64, min64, splat64, store64, total64
from ..core.tile cimport Real, load_wide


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


cdef inline float half_value(uint32_t half) noexcept nogil:
    # Without a branch or a subnormal float, so that a loop takes vectors. A subnormal half gets a leading 1
    # like any other, which is then subtracted.
    cdef uint32_t exponent = half & 0x7C00, sign = (half & 0x8000) << 16
    cdef uint32_t bias = 112 + (exponent == 0) + 112 * (exponent == 0x7C00)
    cdef uint32_t bits = sign | ((half & 0x7FFF) << 13) + (bias << 23)
    cdef uint32_t extra_bits = sign | (113 << 23) * (exponent == 0)
    cdef float value = 0, extra = 0
    memcpy(&value, &bits, 4)
    memcpy(&extra, &extra_bits, 4)
    return value - extra


cdef inline void convert_halves(
    const Table* table, const char* source, Py_ssize_t count, double* out
) noexcept nogil:
    cdef uint16_t half = 0
    cdef Py_ssize_t j
    if table.swapped or table.column_step != 2:
        convert[uint16_t](table, source, count, out, 0)
        for j in range(count):
            out[j] = half_value(<int>out[j])
    else:
        for j in range(count):
            memcpy(&half, source + 2 * j, 2)
            out[j] = half_value(half)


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


cdef inline void rescale(const Table* table, Py_ssize_t i, double* values) noexcept nogil:
    cdef const double* origin = table.origin
    cdef const double* factors = table.factors
    cdef Py_ssize_t j, count = row_size(table, i)
    if table.starts != NULL:
        for j in range(count):
            values[j] *= factors[table.columns[table.starts[i] + j]]
    elif origin == NULL:
        for j in range(count):
            values[j] *= factors[j]
    else:
        for j in range(count):
            values[j] = (values[j] - origin[j]) * factors[j]


cdef inline void fill_from(const double* origin, double* values, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t j
    cdef double stand_in
    for j in range(count):
        stand_in = 0 if origin == NULL else origin[j]
        values[j] = values[j] if values[j] == values[j] else stand_in


cdef inline void convert_rescaled(const Table* table, const Real* row, double* out) noexcept nogil:
    cdef const double* origin = table.origin
    cdef const double* factors = table.factors
    cdef size_t v, j, d = table.d
    for v in range(d // LANES64):
        j = v * LANES64
        store64(out + j, (load_wide(row + j) - load64(origin + j)) * load64(factors + j))
    for v in range(d % LANES64):
        j = d - 1 - v
        out[j] = (row[j] - origin[j]) * factors[j]


cdef void convert_row(const Table* table, Py_ssize_t i, double* out) noexcept nogil:
    # C arrays of floats under `scale=True` take one pass.
    if table.plain_size == -4:
        convert_rescaled(table, <const float*>(table.data + i * table.row_step), out)
    elif table.plain_size == -8:
        convert_rescaled(table, <const double*>(table.data + i * table.row_step), out)
    else:
        convert_in_passes(table, i, out)


cdef void convert_in_passes(const Table* table, Py_ssize_t i, double* out) noexcept nogil:
    cdef const char* row = row_address(table, i)
    cdef Py_ssize_t j, count = row_size(table, i), size = table.itemsize
    if table.kind == c"f" and size == 4:
        convert(table, row, count, out, <float>0)
    elif table.kind == c"f" and size == 8:
        convert(table, row, count, out, <double>0)
    elif table.kind == c"f" and size > 8:
        convert(table, row, count, out, <long double>0)
    elif table.kind == c"f":
        convert_halves(table, row, count, out)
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
        if table.kind == c"b":  # any byte but 0 is true
            for j in range(count):
                out[j] = min(out[j], 1)
    elif size == 2:
        convert[uint16_t](table, row, count, out, 0)
    elif size == 4:
        convert[uint32_t](table, row, count, out, 0)
    else:
        convert[uint64_t](table, row, count, out, 0)
    if table.fill_missing:
        fill_from(table.origin, out, count)
    if table.factors != NULL:
        rescale(table, i, out)
    if table.unit:
        normalize(out, count)
    elif table.scale != 1:
        multiply(out, count, table.scale)


cdef inline void write_dense(const Table* table, Py_ssize_t i, double* out, double* scratch) noexcept nogil:
    cdef const double* values = read_row(table, i, out if table.starts == NULL else scratch)
    cdef Py_ssize_t j
    if table.starts != NULL:
        memset(out, 0, table.d * sizeof(double))
        for j in range(row_size(table, i)):
            out[table.columns[table.starts[i] + j]] = values[j]
    elif values != out:
        memcpy(out, values, table.d * sizeof(double))


# Of 0 and some values: the largest absolute and the least that are not NaN, and whether any is not finite.
cdef struct Magnitude:
    double largest, least
    bint not_finite


cdef inline void observe(Magnitude* found, const Real* values, Py_ssize_t count) noexcept nogil:
    # Only values that are not finite leave a trace when multiplied by zero.
    cdef f64v[4] largest, least, trace
    cdef f64v some
    cdef Py_ssize_t j, v, steps = count // (4 * LANES64)
    if steps:
        for v in range(4):
            largest[v] = least[v] = trace[v] = splat64(0)
        for j in range(steps):
            for v in range(4):
                some = load_wide(values + (4 * j + v) * LANES64)
                largest[v], least[v] = max64(some, largest[v]), min64(some, least[v])  # passes over NaN
                trace[v] += some * splat64(0)
        some = max64(max64(largest[0], largest[1]), max64(largest[2], largest[3]))
        found.least = min(found.least, lowest64(min64(min64(least[0], least[1]), min64(least[2], least[3]))))
        found.largest = max(found.largest, highest64(some), -found.least)
        found.not_finite |= total64(trace[0] + trace[1] + trace[2] + trace[3]) != 0
    for j in range(steps * 4 * LANES64, count):
        found.largest = fabs(values[j]) if fabs(values[j]) > found.largest else found.largest
        found.least = values[j] if values[j] < found.least else found.least
        found.not_finite |= not fabs(values[j]) < INFINITY


cdef class RowReader:
    """A dense array, or the three arrays of a canonical CSR matrix with `d` columns."""

    def __init__(
        self, values, Py_ssize_t d, const int64_t[::1] starts, const int32_t[::1] columns,
        double scale, bint unit, const double[::1] origin=None, const double[::1] factors=None,
        bint fill_missing=False,
    ):
        cdef Table* table = &self.table
        cdef bint sparse = starts is not None
        cdef Py_buffer view
        dtype = values.dtype
        self.owners = (values, starts, columns, origin, factors)
        PyObject_GetBuffer(values, &view, PyBUF_STRIDES)
        table.data, table.itemsize = <const char*>view.buf, view.itemsize
        table.row_step, table.column_step = view.strides[0], view.strides[view.ndim - 1]
        PyBuffer_Release(&view)
        table.n = starts.shape[0] - 1 if sparse else len(values)
        table.d = d
        table.kind, table.swapped = ord(dtype.kind), not dtype.isnative
        table.starts = &starts[0] if sparse else NULL
        table.columns = &columns[0] if sparse and columns.shape[0] else NULL
        table.origin = &origin[0] if origin is not None else NULL
        table.factors = &factors[0] if factors is not None else NULL
        table.scale, table.unit, table.fill_missing = scale, unit, fill_missing
        cdef bint plain = (
            table.kind == c"f" and table.itemsize in (4, 8) and not table.swapped
            and scale == 1 and not (unit or fill_missing)
            and (table.column_step == table.itemsize or (d == 1 and not sparse))
            and (<size_t>table.data | table.row_step) % table.itemsize == 0
        )
        table.plain_size = 0
        if plain and factors is None:
            table.plain_size = table.itemsize
        elif plain and origin is not None and not sparse:
            table.plain_size = -table.itemsize
        table.plain32 = table.plain_size == 4 and not sparse
        table.plain64 = table.plain_size == 8 and not sparse

    def magnitudes(self):
        """A step that gives each task's `Magnitude`, with the least value negated."""
        return bind(self, <Method>find_magnitude, row_bytes(&self.table), 3)

    def first_faults(self):
        """A step that gives each task's first row with NaN, with inf, and with only zeros; or else n."""
        return bind(self, <Method>find_faults, row_bytes(&self.table), 3)


cdef Py_ssize_t row_bytes(const Table* table) noexcept:
    return sizeof(double) * (table.d if table.starts == NULL else min(table.d, table.starts[table.n]))


cdef int find_magnitude(RowReader reader, Task* task) except -1 nogil:
    cdef const Table* table = &reader.table
    cdef const char* first = row_address(table, task.start)
    cdef bint packed = table.starts != NULL or table.row_step == table.d * table.itemsize
    cdef Py_ssize_t i, size = row_address(table, task.stop) - first
    cdef Magnitude found = Magnitude(0, 0, False)
    if packed and table.plain_size == 4:
        observe(&found, <const float*>first, size // 4)
    elif packed and table.plain_size == 8:
        observe(&found, <const double*>first, size // 8)
    else:
        for i in range(task.start, task.stop):
            observe(&found, read_row(table, i, <double*>task.scratch), row_size(table, i))
    task.result[0], task.result[1], task.result[2] = found.largest, -found.least, found.not_finite
    return 0


cdef int find_faults(RowReader reader, Task* task) except -1 nogil:
    cdef const Table* table = &reader.table
    cdef Py_ssize_t i, missing = table.n, infinite = table.n, zero = table.n
    cdef Magnitude found
    for i in range(task.start, task.stop):
        found = Magnitude(0, 0, False)
        observe(&found, read_row(table, i, <double*>task.scratch), row_size(table, i))
        if found.largest == INFINITY:
            infinite = min(infinite, i)
        elif found.not_finite:
            missing = min(missing, i)
        elif found.largest == 0:
            zero = min(zero, i)
    task.result[0], task.result[1], task.result[2] = missing, infinite, zero
    return 0


cdef class Gather(Step):
    """Writes the chosen rows, or all, into the dense `out`."""

    cdef RowReader reader
    cdef const int64_t* chosen
    cdef object owner
    cdef double[:, ::1] out

    def __init__(self, RowReader reader, const int64_t[::1] chosen, double[:, ::1] out):
        self.reader, self.out, self.owner, self.scratch_bytes = reader, out, chosen, row_bytes(&reader.table)
        self.chosen = &chosen[0] if chosen is not None and chosen.shape[0] else NULL

    cdef int run(self, Task* task) except -1 nogil:
        cdef Py_ssize_t r, i
        for r in range(task.start, task.stop):
            i = r if self.chosen == NULL else self.chosen[r]
            write_dense(&self.reader.table, i, &self.out[r, 0], <double*>task.scratch)
        return 0

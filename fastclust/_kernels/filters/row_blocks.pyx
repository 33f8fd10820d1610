"""Rows packed side by side, so that one centre can be tried on many at once."""

from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint32_t
from libc.string cimport memcpy, memset

from ..core.dispatcher cimport Method, Task, bind
from ..core.simd cimport LANES32, f32v, load32, max32, pick32, splat32, store32
from ..core.tile cimport Real
from ..rows.row_reader cimport RowReader, Table, prefetch_row, read_row, row_address, rows_ahead

import numpy as np

BLOCK_ROWS = BLOCK

cdef enum:
    QUAD = 4 * BLOCK + 16  # floats for four columns of a block; no power of two, which would alias


cdef inline void stage_row(
    const Real* values, const double* origin, double scale, Py_ssize_t d, float* quads
) noexcept nogil:
    # Four columns stay side by side, since a vector is written far quicker than its lanes are scattered.
    cdef float[4] quad
    cdef Py_ssize_t q, j
    for q in range(d // 4):
        for j in range(4):
            quad[j] = <float>((values[4 * q + j] - origin[4 * q + j]) * scale)
        memcpy(quads + q * QUAD, quad, sizeof(quad))
    for j in range(d % 4):
        q = d // 4
        quads[q * QUAD + j] = <float>((values[4 * q + j] - origin[4 * q + j]) * scale)


cdef inline void split_columns(const float* quads, float* columns) noexcept nogil:
    cdef Py_ssize_t r, j
    for r in range(BLOCK):
        for j in range(4):
            columns[j * BLOCK + r] = quads[4 * r + j]


cdef inline void find_steps(const float* quads, Py_ssize_t d, float* steps) noexcept nogil:
    cdef float[4 * BLOCK] squares, columns
    cdef Py_ssize_t q, v
    cdef f32v some, total
    for v in range(4 * BLOCK_VECTORS):
        total = splat32(0)
        for q in range((d + 3) // 4):
            some = load32(quads + q * QUAD + v * LANES32)
            total += max32(some * some, splat32(0))  # in this order NaN is passed over
        store32(squares + v * LANES32, total)
    split_columns(squares, columns)
    for v in range(BLOCK_VECTORS):
        total = splat32(0)
        for q in range(4):
            total += load32(columns + q * BLOCK + v * LANES32)
        store32(steps + v * LANES32, step_for(total))


cdef inline f32v in_marked_steps(f32v values, f32v steps_per_unit) noexcept nogil:
    # As `in_steps`, for incomplete rows. Floats of this size are 2 apart, and only NaN is not above -inf.
    cdef f32v even = (values * steps_per_unit + splat32(3 << 23)) - splat32(3 << 23)
    return pick32(splat32(-INFINITY), even, even, splat32(1)) + splat32(3 << 22)


cdef inline void write_pairs(
    const float* quads, Py_ssize_t pairs, const float* steps, bint incomplete, PackedBlock out
) noexcept nogil:
    cdef float[4 * BLOCK] columns
    cdef f32v[BLOCK_VECTORS] per_unit
    cdef const uint32_t* bits
    cdef f32v some, factor
    cdef Py_ssize_t pair, r, v
    for v in range(BLOCK_VECTORS):
        per_unit[v] = splat32(1) / load32(steps + v * LANES32)
    for pair in range(pairs):
        if pair % 2 == 0:
            split_columns(quads + pair // 2 * QUAD, columns)
            for v in range(4 * BLOCK_VECTORS):
                r = v * LANES32
                some, factor = load32(columns + r), per_unit[v % BLOCK_VECTORS]
                store32(columns + r, in_marked_steps(some, factor) if incomplete else in_steps(some, factor))
        bits = <const uint32_t*>columns + pair % 2 * 2 * BLOCK
        for r in range(out.size):
            out.pairs[pair * out.size + r] = pair_of(bits[r], bits[BLOCK + r])
    for r in range(out.size):
        out.steps[r] = steps[r]


cdef int32_t[::1] aligned_empty(Py_ssize_t count):
    """An int32 array that starts on a cache line."""
    cdef int32_t[::1] padded = np.empty(count + 16, np.int32)
    return padded[-<size_t>&padded[0] % 64 // 4:]


cdef class RowBlocks:
    """`scale` must bring all rows and centres within about 2^40.

    Blocks that share an origin should follow each other.
    """

    def __init__(self, RowReader reader, order, starts, origins, origin_of, double scale, incomplete=False):
        self.reader, self.order, self.starts, self.scale = reader, order, starts, scale
        self.origins, self.origin_of, self.incomplete = origins, origin_of, incomplete
        self.d, self.pairs, self.count = reader.table.d, (reader.table.d + 1) // 2, len(starts) - 1
        self.kept_pairs = self.kept_steps = None
        # For a block in float32, and then a row in float64.
        self.staging_bytes = (self.d + 3) // 4 * QUAD * sizeof(float) + self.d * sizeof(double)

    @property
    def is_sorted(self):
        return self.order is not None

    def keep(self):
        """A step over the blocks, which packs them once for all uses."""
        cdef Py_ssize_t n = self.reader.table.n
        self.kept_pairs = aligned_empty(n * self.pairs + BLOCK)
        self.kept_steps = np.empty(n + BLOCK, np.float32)
        self.kept_pairs[n * self.pairs:] = 0
        self.kept_steps[n:] = 0
        return bind(self, <Method>RowBlocks.pack_blocks, self.staging_bytes)

    cdef int pack_blocks(self, Task* task) except -1 nogil:
        cdef Py_ssize_t block
        memset(task.scratch, 0, self.staging_bytes)
        for block in range(task.start, task.stop):
            self.pack_block(block, self.kept(block), task.scratch)
        return 0

    cdef PackedBlock kept(self, Py_ssize_t block) noexcept nogil:
        cdef Py_ssize_t start = self.starts[block], size = self.starts[block + 1] - start
        return PackedBlock(size, &self.kept_pairs[start * self.pairs], &self.kept_steps[start])

    cdef void pack_block(self, Py_ssize_t block, PackedBlock out, void* staging) noexcept nogil:
        # `staging` must be zeroed before its first use, which pads the columns.
        cdef Table table = self.reader.table
        cdef Py_ssize_t r, i, d = self.d, start = self.starts[block], ahead = 2 * rows_ahead(&table)
        cdef const double* origin = &self.origins[self.origin_of[block], 0]
        cdef float* quads = <float*>staging
        cdef double* row = <double*>(quads + (d + 3) // 4 * QUAD)
        cdef double scale = self.scale
        cdef float[BLOCK] steps
        for r in range(out.size):
            prefetch_row(&table, row_at(self, min(start + r + ahead, table.n - 1)))
            i = row_at(self, start + r)
            if table.plain32:
                stage_row(<const float*>row_address(&table, i), origin, scale, d, quads + 4 * r)
            else:
                stage_row(read_row(&table, i, row), origin, scale, d, quads + 4 * r)
        find_steps(quads, d, steps)
        write_pairs(quads, self.pairs, steps, self.incomplete, out)

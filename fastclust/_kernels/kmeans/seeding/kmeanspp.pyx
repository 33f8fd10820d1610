"""Greedy k-means++: each round draws a few trials, each as likely as its row's cost, and adopts the best.

The candidates for several rounds are drawn at once, as a batch. A later round accepts each with the share of
its row's cost that is left, which is exactly a draw from the current costs. An evaluator is a step that first
lets the rows learn of the last winner, and then finds what each trial would save.
"""

cimport cython
from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from ...core.bitmask cimport SPARE_PLACES, first_bits, list_bits
from ...core.dispatcher cimport Method, Step, Task, bind
from ...core.rounding cimport raised
from ...core.simd cimport (
    LANES32, LANES64, f32v, f64v, load32, load64, not_above32, prefetch, prefetch_to_write, splat32, splat64,
    sqrt64, total64,
)
from ...core.tile cimport PANEL32, SQUARES, TILE_ROWS, direct, round_up
from ...distances.centers cimport Centers, open_row, rdist
from ...filters.filter cimport Codes, Panels, Tile, code_of, score_of
from ...rows.row_reader cimport RowReader, Table, prefetch_row, rows_ahead

import numpy as np


cdef enum:
    WORD = 64         # rows in a word of marks
    GROUP = 4 * WORD  # rows whose costs are summed for a draw

MOST_CANDIDATES, GROUP_ROWS = BATCH, GROUP


cdef inline double cost(Seeder seeder, Py_ssize_t i, double apart) noexcept nogil:
    cdef double weight = 1 if seeder.weights is None else seeder.weights[i]
    return weight * (sqrt(apart) if seeder.root else apart) if seeder.has_center else weight


cdef inline double total_cost(Seeder seeder, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
    cdef f64v costs, totals = splat64(0)
    cdef double total = 0
    while seeder.has_center and start + LANES64 <= stop:
        costs = load64(&seeder.rdists[start])
        costs = sqrt64(costs) if seeder.root else costs
        totals += costs if seeder.weights is None else costs * load64(&seeder.weights[start])
        start += LANES64
    for start in range(start, stop):
        total += cost(seeder, start, seeder.rdists[start])
    return total + total64(totals)


cdef inline void fetch(const Table* table, const double* rdists, Py_ssize_t i, bint to_write) noexcept nogil:
    prefetch_row(table, i)
    if to_write:
        prefetch_to_write(rdists + i)
    else:
        prefetch(rdists + i)


cdef class Seeder:
    def __init__(self, RowReader reader, const double[::1] weights, bint root, Centers batch):
        self.reader, self.table, self.weights, self.root = reader, &reader.table, weights, root
        self.batch, self.rdists = batch, np.empty(reader.table.n)
        self.group_costs = np.empty((reader.table.n + GROUP - 1) // GROUP)

    def sum_costs(self):
        """A step over the rows, in multiples of GROUP_ROWS, which prepares a `draw`."""
        return bind(self, <Method>Seeder.sum_groups)

    cdef int sum_groups(self, Task* task) except -1 nogil:
        cdef Py_ssize_t i, group
        if not self.has_center:
            for i in range(task.start, task.stop):
                self.rdists[i] = INFINITY
        for group in range(task.start // GROUP, (task.stop + GROUP - 1) // GROUP):
            self.group_costs[group] = total_cost(self, group * GROUP, min((group + 1) * GROUP, task.stop))
        return 0

    def draw(self, const double[:, ::1] uniforms):
        """Draw a candidate for each pair of uniform numbers. Returns their rows, or None if all cost 0."""
        cdef Py_ssize_t c, group
        cdef int64_t[::1] rows = np.empty(uniforms.shape[0], np.int64)
        cdef double now, total = 0
        for group in range(self.group_costs.shape[0]):
            total += self.group_costs[group]
            self.group_costs[group] = total
        if total == 0:
            return None
        self.size, self.used, self.listed[0] = rows.shape[0], 0, -1
        for c in range(self.size):
            rows[c] = self.row_at(uniforms[c, 0] * total)
            now = cost(self, rows[c], self.rdists[rows[c]])
            self.candidates[c] = Candidate(rows[c], now, uniforms[c, 1] * now)
        return rows.base

    cdef Py_ssize_t row_at(self, double depth) noexcept nogil:
        # The row at which the running cost passes `depth`. Whatever the rounding, it has a cost.
        cdef Py_ssize_t i, middle, row = 0, group = 0, last = self.group_costs.shape[0] - 1
        cdef double own, total = self.group_costs[last]
        while group < last:
            middle = (group + last) // 2
            if self.group_costs[middle] > depth or self.group_costs[middle] == total:
                last = middle
            else:
                group = middle + 1
        depth -= self.group_costs[group - 1] if group else 0
        for i in range(group * GROUP, min((group + 1) * GROUP, self.table.n)):
            own = cost(self, i, self.rdists[i])
            row = i if own > 0 else row
            depth -= own
            if depth < 0:
                break
        return row

    def accept(self, Py_ssize_t count):
        """Take the next round's trials from the batch. If it runs out, take none and return False."""
        self.trials = 0
        while self.trials < count and self.used < self.size:
            if self.candidates[self.used].cost > self.candidates[self.used].floor:
                self.trials += 1
                self.listed[self.trials] = self.used
            self.used += 1
        if self.trials < count:
            self.trials = 0
        return self.trials > 0

    def shortlist(self, trials):
        """After an evaluation: keep only these trials, in ascending order, for another."""
        self.listed[0], self.trials = -1, len(trials)
        for place, trial in enumerate(trials):
            self.listed[1 + place] = self.listed[1 + trial]

    def adopt(self, Py_ssize_t trial):
        """Make a trial the next centre, and return its row."""
        cdef double[::1] scratch = np.empty(self.table.d)
        cdef Py_ssize_t c, row, winner = self.listed[1 + trial]
        cdef double apart
        self.listed[0], self.has_center = winner, True
        for c in range(self.used, self.size):
            row = self.candidates[c].row
            apart = rdist(self.batch, winner, self.table, row, open_row(self.table, row, &scratch[0]))
            self.candidates[c].cost = min(self.candidates[c].cost, cost(self, row, apart))
        return self.candidates[winner].row

    cdef double visit(self, Py_ssize_t place, Visits visits, double* scratch) noexcept nogil:
        # For this place of `listed`: tells these rows of the winner, or returns a trial's gain.
        cdef Table table = self.table[0]
        cdef Py_ssize_t at, i, candidate = self.listed[place], ahead = 2 * rows_ahead(&table)
        cdef const double* center = self.batch.values + candidate * table.d
        cdef double* rdists = &self.rdists[0]
        cdef bint is_winner = place == 0, costs_rdist = self.weights is None and not self.root
        cdef bint squares32 = table.plain32 and self.batch.norm == SQUARES
        cdef bint squares64 = table.plain64 and self.batch.norm == SQUARES
        cdef double nearer, gain = 0
        if visits.first == 0:
            for at in range(min(ahead, visits.known)):
                fetch(&table, rdists, visits.rows[at], is_winner)
        for at in range(visits.first, visits.last):
            if at + ahead < visits.known:
                fetch(&table, rdists, visits.rows[at + ahead], is_winner)
            i = visits.rows[at]
            if squares32:
                nearer = direct(SQUARES, <const float*>(table.data + i * table.row_step), center, table.d)
            elif squares64:
                nearer = direct(SQUARES, <const double*>(table.data + i * table.row_step), center, table.d)
            else:
                nearer = rdist(self.batch, candidate, self.table, i, open_row(self.table, i, scratch))
            nearer = min(nearer, rdists[i])
            if is_winner:
                rdists[i] = nearer
            elif costs_rdist:
                gain += rdists[i] - nearer
            else:
                gain += cost(self, i, rdists[i]) - cost(self, i, nearer)
        return gain


cdef inline void find_takers(
    Seeder seeder, Codes codes, Panels panels, Py_ssize_t start, Py_ssize_t count, double* scratch,
    uint64_t* takers,
) noexcept nogil:
    # For each of a tile of rows, a bit for each candidate that may take it.
    cdef char* staging = <char*>(scratch + panels.filter.scratch_size)
    cdef Py_ssize_t r, v
    cdef f32v upper
    cdef Tile tile
    tile.count, tile.scratch = count, scratch
    for r in range(TILE_ROWS):
        tile.codes[r] = code_of(codes, start + min(r, count - 1), staging + r * panels.filter.stride, scratch)
    panels.filter.scan(&tile, panels.values, 0, round_up(seeder.size, PANEL32))
    for r in range(count):
        takers[r], upper = 0, splat32(raised(score_of(panels.filter, seeder.rdists[start + r])))
        for v in range((seeder.size + LANES32 - 1) // LANES32):
            takers[r] |= <uint64_t>not_above32(load32(&tile.scores[r][v * LANES32]), upper) << v * LANES32


cdef inline void transpose_bits(uint64_t* words) noexcept nogil:
    # Of a square of WORD by WORD bits: swap the two off-diagonal quarters, and so on within each quarter.
    cdef uint64_t swapped, low = 0xFFFFFFFF
    cdef Py_ssize_t level, block, i, half
    for level in range(6):
        half = 32 >> level
        for block in range(1 << level):
            for i in range(2 * half * block, 2 * half * block + half):
                swapped = (words[i] >> half ^ words[i + half]) & low
                words[i] ^= swapped << half
                words[i + half] ^= swapped
        low ^= low << half // 2


@cython.final
cdef class MaskEvaluator(Step):
    """A step over the rows, in multiples of GROUP_ROWS, with each trial's gain as its results.

    One filtered pass for each batch finds a mask of the rows that each candidate may take. Only those rows
    are read again, in float64.
    """

    cdef Seeder seeder
    cdef Codes codes
    cdef Panels panels           # of the batch; until there are any, every row is read
    cdef uint64_t[:, ::1] masks  # for each candidate, a bit for each row

    def __init__(self, Seeder seeder, Py_ssize_t trials):
        cdef Py_ssize_t words = (seeder.table.n + WORD - 1) // WORD
        self.seeder, self.results = seeder, trials
        self.masks = np.empty((seeder.batch.k, words | 8), np.uint64)  # no power of two, which would alias
        self.scratch_bytes = 8 * seeder.table.d + 4 * ((trials + 1) * WORD * seeder.batch.k + SPARE_PLACES)

    def find_masks(self, Codes codes not None, Panels panels not None):
        """A step like this one, for a new batch."""
        self.codes, self.panels = codes, panels
        scratch_bytes = 8 * panels.filter.scratch_size + TILE_ROWS * panels.filter.stride
        return bind(self, <Method>MaskEvaluator.mask_rows, scratch_bytes)

    cdef int mask_rows(self, Task* task) except -1 nogil:
        cdef uint64_t[WORD + TILE_ROWS] takers  # of each row, until they fill a word
        cdef Py_ssize_t r, c, count, word, start = task.start, held = 0
        for word in range(task.start // WORD, (task.stop + WORD - 1) // WORD):
            while held < WORD and start < task.stop:
                count = min(<Py_ssize_t>TILE_ROWS, task.stop - start)
                find_takers(
                    self.seeder, self.codes, self.panels, start, count, <double*>task.scratch, takers + held
                )
                start, held = start + count, held + count
            for r in range(held, WORD):
                takers[r] = 0
            transpose_bits(takers)
            for c in range(self.seeder.size):
                self.masks[c, word] = takers[c]
            for r in range(TILE_ROWS):
                takers[r] = takers[WORD + r]
            held -= WORD
        return 0

    cdef int run(self, Task* task) except -1 nogil:
        cdef double* row = <double*>task.scratch
        cdef int32_t* rows = <int32_t*>(row + self.seeder.table.d)
        cdef Py_ssize_t[MOST_LISTED + 1] firsts  # in `rows`, for each listed candidate
        cdef Py_ssize_t place, stop, start = task.start, count = 1 + self.seeder.trials
        cdef double[MOST_LISTED] gains
        cdef Visits visits
        firsts[0] = 0
        memset(gains, 0, sizeof(gains))
        while start < task.stop:
            stop = min(start + WORD * self.seeder.size, task.stop)  # The rows in the masks stay in the cache.
            for place in range(count):
                firsts[place + 1] = firsts[place] + self.list_rows(place, start, stop, rows + firsts[place])
            for place in range(count):
                visits = Visits(rows, firsts[place], firsts[place + 1], firsts[count])
                if visits.first < visits.last:
                    gains[place] += self.seeder.visit(place, visits, row)
            start = stop
        memcpy(task.result, &gains[1], self.results * sizeof(double))
        return 0

    cdef Py_ssize_t list_rows(
        self, Py_ssize_t place, Py_ssize_t start, Py_ssize_t stop, int32_t* rows
    ) noexcept nogil:
        cdef Py_ssize_t count = 0, candidate = self.seeder.listed[place]
        cdef uint64_t bits
        while start < stop and candidate >= 0:
            bits = first_bits(stop - start) if self.panels is None else self.masks[candidate, start // WORD]
            count += list_bits(bits, start, rows + count)
            start += WORD
        return count

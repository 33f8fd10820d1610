"""The state of greedy k-means++.

NeighborLists for several rounds are drawn at once. A later round accepts each with the share of its row's cost
that is left, which is a draw from the current costs exactly. One filtered pass marks the rows that each
candidate of the pool may take, and only those are read again, in float64, to weigh it and to adopt it.
"""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memset

from ...core.bitmask cimport SPARE_PLACES, first_bits, list_bits
from ...core.rounding cimport raised
from ...core.simd cimport LANES32, f32v, load32, not_above32, prefetch, prefetch_to_write, splat32
from ...core.tile cimport PANEL32, SQUARES, TILE_ROWS, direct, round_up
from ...distances.centers cimport Centers, open_row, rdist
from ...filters.filter cimport Filter, Tile, code_of, score_of, scratch_size
from ...rows.row_reader cimport RowReader, Table, prefetch_row, rows_ahead

import numpy as np


WORD_ROWS = MOST_CANDIDATES = WORD


cdef inline double cost(Seeder seeder, Py_ssize_t i, double apart) noexcept nogil:
    cdef double weight = 1 if seeder.weights is None else seeder.weights[i]
    return weight if seeder.uncovered else weight * (sqrt(apart) if seeder.root else apart)


cdef inline void find_takers(
    Seeder seeder, Filter filter, Py_ssize_t start, Py_ssize_t count, double* scratch, uint64_t* takers
) noexcept nogil:
    # For each of a tile of rows, a bit for each candidate that may take it.
    cdef char* staging = <char*>(scratch + scratch_size(filter))
    cdef Py_ssize_t r, v
    cdef f32v reach
    cdef Tile tile
    tile.count = count
    for r in range(TILE_ROWS):
        tile.rows[r] = start + min(r, count - 1)
        tile.rows[TILE_ROWS + r] = min(start + TILE_ROWS + r, filter.table.n - 1)
        tile.codes[r] = code_of(filter, tile.rows[r], staging + r * filter.stride, scratch)
    filter.scan(&tile, 0, round_up(seeder.size, PANEL32), scratch)
    for r in range(count):
        takers[r], reach = 0, splat32(raised(score_of(filter, seeder.gaps[start + r])))
        for v in range((seeder.size + LANES32 - 1) // LANES32):
            takers[r] |= <uint64_t>not_above32(load32(&tile.scores[r][v * LANES32]), reach) << v * LANES32


cdef inline void fetch(const Table* table, const double* gaps, Py_ssize_t i, bint to_write) noexcept nogil:
    prefetch_row(table, i)
    if to_write:
        prefetch_to_write(gaps + i)
    else:
        prefetch(gaps + i)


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


cdef inline double word_total(const double* costs) noexcept nogil:
    cdef double[4] totals = [0, 0, 0, 0]
    cdef Py_ssize_t i, lane
    for i in range(0, WORD, 4):
        for lane in range(4):
            totals[lane] += costs[i + lane]
    return (totals[0] + totals[1]) + (totals[2] + totals[3])


cdef class Seeder:
    """Ranges of rows must start at a multiple of WORD_ROWS."""

    def __init__(self, RowReader reader, const double[::1] weights, bint root, Centers pool):
        cdef Py_ssize_t words = (reader.table.n + WORD - 1) // WORD
        self.reader, self.table, self.weights, self.root = reader, &reader.table, weights, root
        self.pool = pool
        self.gaps, self.word_costs = np.empty(reader.table.n), np.empty(words)
        self.marks = np.empty((pool.k, words | 8), np.uint64)  # no power of two, which would alias
        self.winner, self.uncovered = -1, True

    def add_up(self, Py_ssize_t start, Py_ssize_t stop):
        """Sum the costs of these rows, once they are covered, for a `draw`. At first, set their gaps."""
        cdef bint plain = self.weights is None and not (self.root or self.uncovered)
        cdef double[WORD] costs
        cdef Py_ssize_t word, i, first
        with nogil:
            for word in range(start // WORD, (stop + WORD - 1) // WORD):
                first = word * WORD
                for i in range(first, min(first + WORD, stop) if self.uncovered else 0):
                    self.gaps[i] = INFINITY
                if plain and first + WORD <= stop:
                    self.word_costs[word] = word_total(&self.gaps[first])
                else:
                    for i in range(first, first + WORD):
                        costs[i - first] = cost(self, i, self.gaps[i]) if i < stop else 0
                    self.word_costs[word] = word_total(costs)

    def draw(self, const double[:, ::1] uniforms):
        """Fill the pool with a candidate for each pair of uniform numbers. False if no row has any cost."""
        cdef Py_ssize_t c, word, words = self.word_costs.shape[0]
        cdef int64_t[::1] rows = np.empty(uniforms.shape[0], np.int64)
        cdef double total = 0
        for word in range(words):
            total += self.word_costs[word]
            self.word_costs[word] = total
        if total == 0:
            return False
        self.size, self.used, self.winner, self.marked = rows.shape[0], 0, -1, False
        for c in range(self.size):
            rows[c] = self.row_at(uniforms[c, 0] * total)
            self.candidates[c].row, self.candidates[c].cost = rows[c], cost(self, rows[c], self.gaps[rows[c]])
            self.candidates[c].floor = uniforms[c, 1] * self.candidates[c].cost
        values = np.empty((self.size, self.table.d))
        self.reader.gather(rows, values)
        self.pool.place(values, 0, self.size)
        return True

    cdef Py_ssize_t row_at(self, double depth) noexcept nogil:
        # The row at which the running cost passes `depth`. Whatever the rounding, it has a cost.
        cdef Py_ssize_t i, middle, row = 0, word = 0, last = self.word_costs.shape[0] - 1
        cdef double total = self.word_costs[last]
        while word < last:
            middle = (word + last) // 2
            if self.word_costs[middle] > depth or self.word_costs[middle] == total:
                last = middle
            else:
                word = middle + 1
        depth -= self.word_costs[word - 1] if word else 0
        for i in range(word * WORD, min((word + 1) * WORD, self.table.n)):
            row = i if depth >= 0 and cost(self, i, self.gaps[i]) > 0 else row
            depth -= cost(self, i, self.gaps[i])
        return row

    def mark(self, Filter filter, Py_ssize_t start, Py_ssize_t stop):
        """Mark these rows with a filter of the pool. Without marks, every row is read for every candidate."""
        cdef double[::1] scratch = np.empty(scratch_size(filter) + TILE_ROWS * filter.stride // 8 + 1)
        cdef uint64_t[WORD + TILE_ROWS] takers  # of each row, until they fill a word
        cdef Py_ssize_t r, c, count, word = start // WORD, held = 0
        self.marked = True
        with nogil:
            while word * WORD < stop:
                while held < WORD and start < stop:
                    count = min(<Py_ssize_t>TILE_ROWS, stop - start)
                    find_takers(self, filter, start, count, &scratch[0], takers + held)
                    start, held = start + count, held + count
                for r in range(held, WORD):
                    takers[r] = 0
                transpose_bits(takers)
                for c in range(self.size):
                    self.marks[c, word] = takers[c]
                for r in range(TILE_ROWS):
                    takers[r] = takers[WORD + r]
                word, held = word + 1, held - WORD

    def accept(self, Py_ssize_t count):
        """Take the next round's trials from the pool. False if it has run out."""
        self.trial_count = 0
        while self.trial_count < count and self.used < self.size:
            self.trials[self.trial_count] = self.used
            self.trial_count += self.candidates[self.used].cost > self.candidates[self.used].floor
            self.used += 1
        return self.trial_count == count

    def weigh(self, Py_ssize_t trials, Py_ssize_t start, Py_ssize_t stop):
        """Let these rows learn of the last winner, and give what each of the first `trials` would save."""
        cdef Py_ssize_t step = WORD * max(1, self.size)  # few enough marked rows to stay in the cache
        cdef double[::1] scratch = np.empty(self.table.d)
        cdef int32_t[::1] rows = np.empty((trials + 1) * step + SPARE_PLACES, np.int32)
        cdef Py_ssize_t[WORD + 1] ends  # of the winner's rows, and of each trial's
        cdef double[WORD] gains
        cdef Py_ssize_t t, end
        cdef Visits visits
        with nogil:
            memset(gains, 0, sizeof(gains))
            while start < stop:
                end = min(start + step, stop)
                ends[0] = self.list_marked(self.winner, start, end, &rows[0]) if self.winner >= 0 else 0
                for t in range(trials):
                    ends[t + 1] = ends[t] + self.list_marked(self.trials[t], start, end, &rows[ends[t]])
                visits = Visits(&rows[0], 0, ends[0], ends[trials])
                if ends[0]:
                    self.visit(self.winner, True, visits, &scratch[0])
                for t in range(trials):
                    visits.first, visits.last = ends[t], ends[t + 1]
                    gains[t] += self.visit(self.trials[t], False, visits, &scratch[0])
                start = end
        return [gains[t] for t in range(trials)]

    def adopt(self, Py_ssize_t trial):
        """Make a trial the next centre, and return its row."""
        cdef double[::1] scratch = np.empty(self.table.d)
        cdef Candidate* other
        cdef const double* values
        cdef Py_ssize_t c
        self.winner, self.uncovered = self.trials[trial], False
        for c in range(self.used, self.size):
            other = &self.candidates[c]
            values = open_row(self.table, other.row, &scratch[0])
            other.cost = min(
                other.cost, cost(self, other.row, rdist(self.pool, self.winner, self.table, other.row, values))
            )
        return self.candidates[self.winner].row

    cdef Py_ssize_t list_marked(
        self, Py_ssize_t candidate, Py_ssize_t start, Py_ssize_t stop, int32_t* rows
    ) noexcept nogil:
        cdef const uint64_t* marks = &self.marks[candidate, 0]
        cdef Py_ssize_t count = 0
        cdef uint64_t bits
        while start < stop:
            bits = marks[start // WORD] if self.marked else first_bits(stop - start)
            count += list_bits(bits, start, rows + count)
            start += WORD
        return count

    cdef double visit(self, Py_ssize_t candidate, bint adopt, Visits visits, double* scratch) noexcept nogil:
        # Makes the candidate a centre for these rows, or returns what that would save.
        cdef Table table = self.table[0]
        cdef const double* center = self.pool.values + candidate * table.d
        cdef double* gaps = &self.gaps[0]
        cdef bint plain = self.weights is None and not self.root
        cdef bint squares32 = table.plain32 and self.pool.norm == SQUARES
        cdef bint squares64 = table.plain64 and self.pool.norm == SQUARES
        cdef Py_ssize_t place, i, ahead = 2 * rows_ahead(&table)
        cdef double nearer, gain = 0
        for place in range(0 if visits.first else min(ahead, visits.known)):
            fetch(&table, gaps, visits.rows[place], adopt)
        for place in range(visits.first, visits.last):
            if place + ahead < visits.known:
                fetch(&table, gaps, visits.rows[place + ahead], adopt)
            i = visits.rows[place]
            if squares32:
                nearer = direct(SQUARES, <const float*>(table.data + i * table.row_step), center, table.d)
            elif squares64:
                nearer = direct(SQUARES, <const double*>(table.data + i * table.row_step), center, table.d)
            else:
                nearer = rdist(self.pool, candidate, self.table, i, open_row(self.table, i, scratch))
            nearer = min(nearer, gaps[i])
            if adopt:
                gaps[i] = nearer
            else:
                gain += gaps[i] - nearer if plain else cost(self, i, gaps[i]) - cost(self, i, nearer)
        return gain

"""Sums of each cluster's dense rows, kept up to date from the rows that change cluster.

An account sums its rows as offsets from an anchor, the first row to join. That keeps the digits at any
offset, is exact on integers, and gives the cost without a pass over the rows.
"""

cimport cython
from libc.stdint cimport int32_t, int64_t, uint64_t
from libc.string cimport memcpy, memset

from ...core.bitmask cimport SPARE_PLACES, list_bits
from ...core.simd cimport (
    LANES32, LANES64, equal_lanes, f64v, i32v, load64, multiply_add, prefetch, splat64, store64, total64,
)
from ...core.tile cimport Real, load_wide
from ...distances.centers cimport Centers
from ...rows.row_reader cimport RowReader, Table, prefetch_row, read_row, row_address, rows_ahead
from .shard cimport BLOCK, MOST_TURNOVER, SWEEP, Share, anchored_mean, book_of, count_books, serves

import numpy as np


# Followed in memory by the anchor and by the weighted sum of the offsets, d values each.
cdef struct Account:
    double weight, squares
    double weight_turnover, squares_turnover  # the same, counting rows that left as positive
    int64_t count                             # rows of positive weight
    bint anchored, changed


cdef inline double* anchor_of(Account* account) noexcept nogil:
    return <double*>(account + 1)


cdef inline void clear(Account* account, Py_ssize_t d) noexcept nogil:
    memset(account, 0, sizeof(Account) + 2 * d * sizeof(double))


cdef inline void enter(
    Account* account, const Real* values, double weight, Py_ssize_t d, const Real* upcoming
) noexcept nogil:
    # A negative weight takes the row out. The `upcoming` row is fetched meanwhile.
    cdef double* anchor = anchor_of(account)
    cdef double* sums = anchor + d
    cdef f64v offsets, lanes = splat64(0), more_lanes = splat64(0)
    cdef double offset, squares = 0
    cdef Py_ssize_t j = 0
    if not account.anchored:
        for j in range(d):
            anchor[j] = values[j]
        j = 0
        account.anchored = True
    if d >= LANES64:
        while j + LANES64 <= d:
            prefetch(upcoming + j)
            offsets = load_wide(values + j) - load64(anchor + j)
            store64(sums + j, load64(sums + j) + offsets * splat64(weight))
            lanes, more_lanes = more_lanes, lanes + offsets * offsets  # in turn, so that neither waits
            j += LANES64
        squares = total64(lanes + more_lanes)
    while j < d:
        offset = values[j] - anchor[j]
        squares = multiply_add(offset, offset, squares)
        sums[j] = multiply_add(offset, weight, sums[j])
        j += 1
    account.weight += weight
    account.squares = multiply_add(weight, squares, account.squares)
    account.weight_turnover += abs(weight)
    account.squares_turnover = multiply_add(abs(weight), squares, account.squares_turnover)
    account.count += 1 if weight > 0 else -1
    if account.count == 0:
        clear(account, d)
    account.changed = True


cdef inline void transfer(
    Account* source, Account* target, const Real* values, double weight, Py_ssize_t d, const char* upcoming
) noexcept nogil:
    if source != NULL:
        enter(source, values, -weight, d, <const Real*>upcoming)
    if target != NULL:
        enter(target, values, weight, d, <const Real*>upcoming)


cdef inline void merge(Account* total, Account* part, Py_ssize_t d) noexcept nogil:
    if total.count == 0:
        memcpy(total, part, sizeof(Account) + 2 * d * sizeof(double))
        return
    cdef const double* source = anchor_of(part)
    cdef double* target = anchor_of(total)
    cdef double shift, apart = 0, cross = 0
    cdef Py_ssize_t j
    for j in range(d):
        shift = source[j] - target[j]
        apart += shift * shift
        cross += shift * source[d + j]
        target[d + j] += source[d + j] + part.weight * shift
    total.squares += part.squares + 2 * cross + part.weight * apart
    total.squares_turnover += part.squares_turnover + part.weight_turnover * apart
    total.weight += part.weight
    total.weight_turnover += part.weight_turnover
    total.count += part.count


cdef inline double spread_about(Account* account, const double* point, Py_ssize_t d) noexcept nogil:
    # What it costs that `point` is not the mean, which is not rounded here.
    cdef const double* anchor = anchor_of(account)
    cdef double offset, squares, lightness = 1 / account.weight
    cdef f64v offsets, lanes = splat64(0)
    cdef Py_ssize_t j = 0
    while j + LANES64 <= d:
        offsets = (load64(point + j) - load64(anchor + j)) - load64(anchor + d + j) * splat64(lightness)
        lanes += offsets * offsets
        j += LANES64
    squares = total64(lanes)
    while j < d:
        offset = (point[j] - anchor[j]) - anchor[d + j] * lightness
        squares += offset * offset
        j += 1
    return account.weight * squares


cdef inline uint64_t differing(const int32_t* a, const int32_t* b, Py_ssize_t count) noexcept nogil:
    # A bit for each of the next 64 places, of the `count` that are left.
    cdef uint64_t same = 0
    cdef Py_ssize_t v
    if count < 64:
        for v in range(count):
            same |= <uint64_t>(a[v] == b[v]) << v
        return same ^ ((<uint64_t>1 << count) - 1)
    for v in range(64 // LANES32):
        same |= <uint64_t>equal_lanes((<const i32v*>a)[v], (<const i32v*>b)[v]) << v * LANES32
    return ~same


cdef inline Py_ssize_t keep_served(
    Share share, const int32_t* labels, const int32_t* counted, int32_t* movers, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t place, i, kept = 0
    for place in range(count):
        i = movers[kept] = movers[place]
        kept += serves(share, labels[i]) | serves(share, counted[i])
    return kept


@cython.final
cdef class Tally:
    """After `labels` change, `absorb` all rows in all books and clusters, then `appraise` each cluster."""

    cdef RowReader reader
    cdef Centers centers
    cdef const double[::1] weights
    cdef const int32_t[::1] labels
    cdef int32_t[::1] counted       # the labels that the accounts stand for
    cdef double[:, :, ::1] accounts  # after the books comes their sum, unless there is only one
    cdef double[:, ::1] mean_view
    cdef double[::1] mass_view, cost_view, scatters
    cdef unsigned char[::1] shaky
    cdef Py_ssize_t d
    cdef readonly Py_ssize_t books
    cdef readonly object means, cluster_weights, costs  # an empty cluster's mean is its centre

    def __init__(self, RowReader reader, weights, const int32_t[::1] labels, counted, Centers centers):
        """`counted` is room for as many labels, all -1."""
        cdef Py_ssize_t k = centers.k, n = labels.shape[0]
        self.reader, self.weights, self.labels, self.centers = reader, weights, labels, centers
        self.d, self.counted = centers.d, counted
        self.books = count_books(n, k)
        # A spare cache line keeps threads off each other's accounts.
        self.accounts = np.zeros((self.books + (self.books > 1), k, (sizeof(Account) + 64) // 8 + 2 * self.d))
        self.mean_view = self.means = np.empty((k, self.d))
        self.mass_view = self.cluster_weights = np.empty(k)
        self.cost_view = self.costs = np.empty(k)
        self.scatters, self.shaky = np.empty(k), np.zeros(k, np.uint8)

    cdef inline Account* account(self, Py_ssize_t book, Py_ssize_t c) noexcept nogil:
        return <Account*>&self.accounts[book, c, 0]

    cpdef absorb(self, Py_ssize_t start, Py_ssize_t stop, Py_ssize_t book, Py_ssize_t first, Py_ssize_t last):
        """Enter those of the book's rows in this range that have joined or left these clusters.

        If that is not all clusters, `commit` the range once all have absorbed it.
        """
        cdef bint plain = self.reader.table.plain32 or self.reader.table.plain64
        cdef double[::1] scratch = self.scatters if plain else np.empty(self.d)  # plain rows leave it unused
        cdef const int32_t* labels = &self.labels[0]
        cdef const int32_t* counted = &self.counted[0]
        cdef Share share = Share(first, last)
        cdef int32_t[SWEEP + 64 + SPARE_PLACES] movers
        cdef Py_ssize_t i, end, count = 0
        cdef uint64_t bits
        with nogil:
            while start < stop:
                end = min((start // BLOCK + 1) * BLOCK, stop)
                while start < end and book_of(start, self.books) == book:
                    for i in range(0, 64, 16):  # of the book's next block
                        prefetch(labels + start + self.books * BLOCK + i)
                        prefetch(counted + start + self.books * BLOCK + i)
                    bits = differing(labels + start, counted + start, end - start)
                    count += list_bits(bits, start, &movers[count])
                    if count >= SWEEP:
                        self.enter_movers(book, share, movers, count, &scratch[0])
                        count = 0
                    start += 64
                start = end
            self.enter_movers(book, share, movers, count, &scratch[0])

    cdef void enter_movers(
        self, Py_ssize_t book, Share share, int32_t* movers, Py_ssize_t count, double* scratch
    ) noexcept nogil:
        cdef Table table = self.reader.table
        table.starts = NULL  # as it is, but now the compiler knows
        cdef const int32_t* labels = &self.labels[0]
        cdef int32_t* counted = &self.counted[0]
        cdef bint weighted = self.weights is not None
        cdef Account* source
        cdef Account* target
        cdef char* accounts = <char*>self.account(book, 0)
        cdef bint alone = share.last - share.first == self.centers.k
        cdef Py_ssize_t place, i, stride = self.accounts.strides[1], ahead = rows_ahead(&table)
        cdef const char* upcoming
        cdef double weight
        if not alone:
            count = keep_served(share, labels, counted, movers, count)
        for place in range(min(ahead, count)):
            prefetch_row(&table, movers[place])
        for place in range(count):
            prefetch_row(&table, movers[min(place + ahead, count - 1)])
            i = movers[place]
            weight = self.weights[i] if weighted else 1
            if weight > 0:
                source = <Account*>(accounts + counted[i] * stride) if serves(share, counted[i]) else NULL
                target = <Account*>(accounts + labels[i] * stride) if serves(share, labels[i]) else NULL
                upcoming = row_address(&table, movers[min(place + 2, count - 1)])
                if table.plain32:
                    transfer(source, target, <const float*>row_address(&table, i), weight, table.d, upcoming)
                else:
                    transfer(source, target, read_row(&table, i, scratch), weight, table.d, upcoming)
            if alone:
                counted[i] = labels[i]

    def update(self):
        """Absorb all rows and appraise all clusters, in the one call that a small fit has time for."""
        cdef Py_ssize_t book
        for book in range(self.books):
            self.absorb(0, self.labels.shape[0], book, 0, self.centers.k)
        return self.appraise(0, self.centers.k)

    def commit(self, Py_ssize_t start, Py_ssize_t stop):
        with nogil:
            memcpy(&self.counted[start], &self.labels[start], (stop - start) * sizeof(int32_t))

    cpdef bint appraise(self, Py_ssize_t first, Py_ssize_t last):
        """Write the mean, mass and cost of these clusters. True if rounding has spoilt the sums of any."""
        cdef Account* total
        cdef const double* center
        cdef bint changed, shaky = False
        cdef Py_ssize_t c
        with nogil:
            for c in range(first, last):
                total, center = self.account(self.accounts.shape[0] - 1, c), self.centers.values + c * self.d
                changed = self.add_up(c, total)
                self.mass_view[c] = total.weight
                if total.count == 0:
                    memcpy(&self.mean_view[c, 0], center, self.d * sizeof(double))
                    self.cost_view[c] = 0
                    continue
                if changed:
                    shaky |= self.find_mean(c, total)
                if changed or self.centers.shifts[c] > 0:
                    self.cost_view[c] = self.scatters[c] + spread_about(total, center, self.d)
        return shaky

    cdef bint add_up(self, Py_ssize_t c, Account* total) noexcept nogil:
        # Returns whether the cluster has changed.
        cdef bint changed = False
        cdef Py_ssize_t book
        for book in range(self.books):
            changed |= self.account(book, c).changed
            self.account(book, c).changed = False
        if changed and self.books > 1:
            clear(total, self.d)
            for book in range(self.books):
                if self.account(book, c).count:
                    merge(total, self.account(book, c), self.d)
        return changed

    cdef bint find_mean(self, Py_ssize_t c, Account* total) noexcept nogil:
        # Returns whether the sums are spoilt.
        cdef const double* anchor = anchor_of(total)
        cdef double* mean = &self.mean_view[c, 0]
        cdef double weight = total.weight
        cdef Py_ssize_t j, d = self.d
        for j in range(d):
            mean[j] = anchored_mean(anchor[j], anchor[d + j], weight, weight)
        self.scatters[c] = max(total.squares - spread_about(total, anchor, d), 0.0)
        self.shaky[c] = not (
            total.squares_turnover <= MOST_TURNOVER * self.scatters[c]
            and total.weight_turnover <= MOST_TURNOVER * weight
        )
        return self.shaky[c]

    def reopen(self, bint about_mean):
        """Empty the spoilt accounts, so that the next `absorb` sums them about a row, or about the mean.

        Returns how many rows they held.
        """
        cdef Account* account
        cdef Py_ssize_t i, c, book, rows = 0
        with nogil:
            for i in range(self.labels.shape[0]):
                self.counted[i] = -1 if self.shaky[self.labels[i]] else self.labels[i]
            for c in range(self.centers.k):
                for book in range(self.books if self.shaky[c] else 0):
                    account = self.account(book, c)
                    rows += account.count
                    clear(account, self.d)
                    memcpy(anchor_of(account), &self.mean_view[c, 0], self.d * sizeof(double))
                    account.anchored = about_mean
        return rows

    def anchored_sums(self):
        """Each cluster's anchor and its sum of offsets, as (k, d) arrays."""
        totals = np.asarray(self.accounts[self.accounts.shape[0] - 1])
        return np.hsplit(totals[:, sizeof(Account) // 8:][:, :2 * self.d], 2)

# Sorts distances, each with a number that decides its ties.

from libc.stdint cimport UINT64_MAX, int32_t, uint64_t
from libc.string cimport memcpy, memset


cdef enum:
    MOST_DIGIT_BITS = 12
    FEW = 24  # are sorted by insertion

# Lengths are not negative, so their bits sort as they do. No two keys have the same `tie`.
cdef struct Key:
    uint64_t length, tie


cdef inline bint precedes(Key a, Key b) noexcept nogil:
    return a.length < b.length + (a.tie < b.tie)


cdef inline void sort_roughly(Key* keys, Py_ssize_t count, Key* spare, int32_t* places) noexcept nogil:
    # A radix sort from the leading digit that differs. It leaves runs of up to FEW keys unsorted.
    cdef uint64_t* words = <uint64_t*>keys
    cdef uint64_t digit, low = UINT64_MAX, high = 0
    cdef Py_ssize_t r, start = 0, word = 0, digits = 16
    cdef int shift = 0
    for word in range(2):
        low, high = UINT64_MAX, 0
        for r in range(count):
            low, high = min(low, words[2 * r + word]), max(high, words[2 * r + word])
        if low < high:
            break
    if low == high:
        return
    while digits < 2 * count and digits < 1 << MOST_DIGIT_BITS:
        digits *= 2
    while (high - low) >> shift >= <uint64_t>digits:
        shift += 1
    memset(places, 0, (digits + 1) * sizeof(int32_t))
    for r in range(count):
        places[((words[2 * r + word] - low) >> shift) + 1] += 1
    for r in range(digits):
        places[r + 1] += places[r]
    for r in range(count):
        digit = (words[2 * r + word] - low) >> shift
        spare[places[digit]] = keys[r]
        places[digit] += 1
    memcpy(keys, spare, count * sizeof(Key))
    while start + FEW < count:
        digit, r = (words[2 * start + word] - low) >> shift, start + FEW
        while r < count and (words[2 * r + word] - low) >> shift == digit:
            r += 1
        if r > start + FEW:
            sort_roughly(keys + start, r - start, spare, places)
        start = r if r > start + FEW else start + 1


cdef inline void sort_keys(Key* keys, Py_ssize_t count, Key* spare) noexcept nogil:
    cdef int32_t[(1 << MOST_DIGIT_BITS) + 1] places
    cdef Py_ssize_t r, at
    cdef Key key
    if count > FEW:
        sort_roughly(keys, count, spare, places)
    for r in range(1, count):
        key, at = keys[r], r
        while at and precedes(key, keys[at - 1]):
            keys[at] = keys[at - 1]
            at -= 1
        keys[at] = key

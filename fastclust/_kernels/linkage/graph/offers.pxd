# A binary heap of offers to merge along an edge, lowest first.
from libc.stdint cimport int32_t

from ...core.simd cimport prefetch


cdef struct Offer:
    double height
    int32_t rank  # breaks ties
    int32_t edge

cdef struct Heap:
    Offer* offers
    Py_ssize_t size


cdef inline bint precedes(const Offer* a, const Offer* b) noexcept nogil:
    return (a.height < b.height) | ((a.height == b.height) & (a.rank < b.rank))


cdef inline void sift_up(Offer* offers, Py_ssize_t hole, Offer offer) noexcept nogil:
    while hole and precedes(&offer, &offers[(hole - 1) // 2]):
        offers[hole] = offers[(hole - 1) // 2]
        hole = (hole - 1) // 2
    offers[hole] = offer


cdef inline void push(Heap* heap, Offer offer) noexcept nogil:
    sift_up(heap.offers, heap.size, offer)
    heap.size += 1


cdef inline Offer pop(Heap* heap) noexcept nogil:
    # The last offer mostly belongs near the bottom, so the hole goes all the way down first.
    cdef Offer* offers = heap.offers
    cdef Offer lowest = offers[0]
    cdef Py_ssize_t hole = 0, child = 1
    heap.size -= 1
    while child < heap.size:
        prefetch(&offers[min(4 * child + 3, heap.size)])
        prefetch(&offers[min(4 * child + 7, heap.size)])
        child += precedes(&offers[child + 1], &offers[child]) & (child + 1 < heap.size)
        offers[hole], hole, child = offers[child], child, 2 * child + 1
    sift_up(offers, hole, offers[heap.size])
    return lowest

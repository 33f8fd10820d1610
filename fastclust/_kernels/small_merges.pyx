"""All merges of a square of distances that fits the cache. A cluster has the place of its lowest row."""

from libc.math cimport INFINITY, sqrt

from .clusters cimport CENTROID, WARD, Method, merge_of, merged_mass, update_row
from .merge_order cimport Link, first_at, least
from .simd cimport (
    LANES64, count_bits, f64v, first_bit, load64, lowest64, max64, min64, not_above64, pick64, splat64,
    store64,
)


cdef struct Cluster:
    int number, size


cdef inline double* row_of(const Square* square, Py_ssize_t i) noexcept nogil:
    return square.distances + i * square.stride


cdef inline double* filled(const Square* square, Py_ssize_t spare, double value) noexcept nogil:
    cdef double* row = row_of(square, square.n + spare)
    cdef Py_ssize_t v
    for v in range(square.width // LANES64):
        store64(row + v * LANES64, splat64(value))
    return row


cdef inline Cluster* single_rows(const Square* square) noexcept nogil:
    cdef Cluster* clusters = <Cluster*>row_of(square, square.n)
    cdef int i
    for i in range(square.n):
        clusters[i] = Cluster(i, 1)
    return clusters


cdef inline void record(Square* square, Cluster* a, const Cluster* b, double height) noexcept nogil:
    cdef double* merge = square.matrix + 4 * square.merges
    merge[0], merge[1] = min(a.number, b.number), max(a.number, b.number)
    a.number, a.size = square.n + square.merges, a.size + b.size
    merge[2], merge[3] = height, a.size
    square.merges += 1


cdef inline Link nearest_elder(const Square* square, Py_ssize_t a, const double* births) noexcept nogil:
    # Among the clusters that are no younger. The row's other distances are out of date.
    cdef const double* row = row_of(square, a)
    cdef double* current = row_of(square, square.n + 5)
    cdef f64v some, birth = splat64(births[a]), lows = splat64(INFINITY)
    cdef Py_ssize_t v, j
    for v in range(square.width // LANES64):
        j = v * LANES64
        some = pick64(birth, load64(births + j), splat64(INFINITY), load64(row + j))
        store64(current + j, some)
        lows = min64(lows, some)
    cdef double low = lowest64(lows)
    return Link(first_at(current, square.width, low), low)


cdef inline Py_ssize_t catch_up(
    const Square* square, Py_ssize_t a, Py_ssize_t b, const double* births, int* young, Py_ssize_t count
) noexcept nogil:
    # Rows a and b fetch their distances from the `young` rows. Those two leave the list, and a ends it.
    cdef Py_ssize_t j, y, kept = 0
    for j in range(count):
        y = young[j]
        row_of(square, a)[y] = (row_of(square, y) + a if births[y] > births[a] else row_of(square, a) + y)[0]
        row_of(square, b)[y] = (row_of(square, y) + b if births[y] > births[b] else row_of(square, b) + y)[0]
        young[kept] = y
        kept += (y != a) & (y != b)
    young[kept] = a
    return kept + 1


cdef void merge_closest(Square* given, Method method) noexcept nogil:
    # Bounds serve as in `ClosestFirst`. A merge rewrites one row, so the younger of a pair has its distance.
    cdef Square square = given[0]
    cdef Cluster* clusters = single_rows(&square)
    cdef double* bounds = filled(&square, 1, INFINITY)
    cdef double* masses = filled(&square, 2, 1)
    cdef double* births = filled(&square, 3, 0)  # counting merges; infinite for a cluster that is gone
    cdef int* neighbors = <int*>row_of(&square, square.n + 4)
    cdef int* young = neighbors + square.n       # the merged clusters that are left
    cdef Py_ssize_t a, b, n_young = 0
    cdef double height = 0
    cdef Link found
    for a in range(square.n):
        found = least(row_of(&square, a), square.width)
        neighbors[a], bounds[a] = found.position, found.distance
    cdef Link closest = least(bounds, square.width)
    while closest.distance < INFINITY:
        a, b = closest.position, neighbors[closest.position]
        bounds[a] = INFINITY
        if births[b] <= births[a]:
            bounds[b] = INFINITY
            a, b = min(a, b), max(a, b)
            n_young = catch_up(&square, a, b, births, young, n_young)
            update_row(
                method, merge_of(method, masses[a], masses[b], closest.distance), row_of(&square, a),
                row_of(&square, b), masses, square.width,
            )
            height = max(closest.distance, 0 if method >= CENTROID else height)
            record(&square, clusters + a, clusters + b, sqrt(height) if method >= WARD else height)
            masses[a] = merged_mass(method, masses[a], masses[b])
            births[a], births[b] = square.merges, INFINITY
        # Neither of these two searches waits for the other.
        closest, found = least(bounds, square.width), nearest_elder(&square, a, births)
        neighbors[a], bounds[a] = found.position, found.distance
        if found.distance <= closest.distance:
            closest = Link(a, found.distance)
    given.merges = square.merges


cdef inline int place_of(int* joined, int row) noexcept nogil:
    while joined[row] != row:
        joined[row] = joined[joined[row]]
        row = joined[row]
    return row


cdef inline void link(Square* square, Cluster* clusters, int* joined, int i, int j, double height) noexcept nogil:
    cdef int a = place_of(joined, i), b = place_of(joined, j)
    if a != b:
        joined[max(a, b)] = min(a, b)
        record(square, clusters + min(a, b), clusters + max(a, b), height)


cdef void link_ties(Square* square, Cluster* clusters, int* joined, double height, int count) noexcept nogil:
    # By the lower row and then the higher, as the edges of the spanning tree go.
    cdef Py_ssize_t v, i = 0, merges = square.merges + count
    cdef f64v some
    cdef unsigned lanes
    while square.merges < merges:
        for v in range(i // LANES64, square.width // LANES64):
            some = load64(row_of(square, i) + v * LANES64)
            lanes = not_above64(some, splat64(height)) & not_above64(splat64(height), some)
            while lanes and square.merges < merges:
                link(square, clusters, joined, i, v * LANES64 + first_bit(lanes), height)
                lanes &= lanes - 1
        i += 1


cdef void merge_single(Square* square) noexcept nogil:
    # In the order in which Prim's algorithm reaches the rows, each may as well join the one before.
    cdef Cluster* clusters = single_rows(square)
    cdef double* reaches = filled(square, 1, INFINITY)
    cdef double* closed = filled(square, 2, -INFINITY)
    cdef double* lengths = filled(square, 3, INFINITY)
    cdef Py_ssize_t i, j, v, rank, n = square.n, vectors = square.width // LANES64
    cdef int* path = <int*>row_of(square, n + 4)
    cdef int* joined = path + n
    cdef int* by_length = <int*>filled(square, 5, 0)
    cdef int* equals = by_length + n
    cdef const double* row
    cdef Link nearest = Link(0, 0)
    path[0], joined[0] = 0, 0
    for i in range(n - 1):
        row, closed[nearest.position] = row_of(square, nearest.position), INFINITY
        for v in range(vectors):
            j = v * LANES64
            store64(reaches + j, max64(min64(load64(reaches + j), load64(row + j)), load64(closed + j)))
        nearest = least(reaches, square.width)
        if not nearest.distance < INFINITY:
            return
        path[i + 1], lengths[i], joined[i + 1] = nearest.position, nearest.distance, i + 1
    for i in range(n - 1):
        rank = 0
        for v in range(vectors):
            rank += LANES64 - count_bits(not_above64(splat64(lengths[i]), load64(lengths + v * LANES64)))
        by_length[rank], equals[rank] = i, equals[rank] + 1
    while square.merges < n - 1:
        i = by_length[square.merges]
        if equals[square.merges] == 1:
            link(square, clusters, joined, path[i], path[i + 1], lengths[i])
        else:
            link_ties(square, clusters, joined, lengths[i], equals[square.merges])

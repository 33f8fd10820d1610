"""Merges the closest pair of a few clusters again and again, with bounds as in `ClosestFirst`.

Of two clusters the younger has their distance. The rows count as born from last to first, so the distances
above the diagonal serve where they lie. Only a merged cluster gets a row of its own.
"""

from libc.math cimport INFINITY, sqrt
from libc.stdint cimport int64_t
from libc.string cimport memmove

from .clusters cimport CENTROID, WARD, Method, merge_of, merged_mass, update_row
from .merge_order cimport Link, least
from .simd cimport LANES64, f64v, load64, lowest64, min64, pick64, splat64
from .small cimport Tree, filled, note_merge, stride_for, width_for


cdef double[8] COUNTING
COUNTING[:] = range(8)


cdef struct Run:
    Py_ssize_t n, width
    bint squared
    const double* upper
    const int64_t* starts
    double* births       # the number of its merge, or minus that of its row; infinite once it is gone
    double** rows        # of the merged clusters
    int* singles         # the rows that have not merged, in order,
    int* merged          # and the other clusters
    Py_ssize_t n_singles, n_merged
    double* free_row     # each holds the address of the next
    double* fresh_row


cdef inline Link nearest_elder(const Run* run, Py_ssize_t a) noexcept nogil:
    cdef bint single = run.births[a] <= 0
    cdef const double* row = run.upper + run.starts[a] if single else run.rows[a]
    cdef Py_ssize_t at, j = a + 1 if single else 0, last = max(run.n - LANES64, 0)
    cdef f64v some, birth = splat64(run.births[a]), lows = splat64(INFINITY), places = splat64(0)
    while j < run.n:
        at, j = min(j, last), j + LANES64
        some = pick64(load64(run.births + at), birth, load64(row + at), splat64(INFINITY))
        places, lows = pick64(some, lows, splat64(at) + load64(COUNTING), places), min64(lows, some)
    cdef double low = lowest64(lows)
    at = <Py_ssize_t>lowest64(pick64(splat64(low), lows, splat64(run.n), places))
    return Link(at, low * low if single and run.squared else low)


cdef inline double* own_row(Run* run, Py_ssize_t a) noexcept nogil:
    # A single row first gathers its distances to the other single rows, and is then no longer one of them.
    if run.births[a] > 0:
        return run.rows[a]
    cdef double* row = run.free_row
    cdef const double* later = run.upper + run.starts[a]
    cdef Py_ssize_t j, place = 0
    cdef double distance
    if row == NULL:
        row, run.fresh_row = filled(run.fresh_row, run.width, 0), run.fresh_row + stride_for(run.n)
    else:
        run.free_row = (<double**>row)[0]
        row[0] = 0
    while (j := run.singles[place]) < a:
        distance = run.upper[run.starts[j] + a]
        row[j], place = distance * distance if run.squared else distance, place + 1
    for j in range(a + 1, run.n):
        row[j] = later[j] * later[j] if run.squared else later[j]
    run.n_singles -= 1
    memmove(run.singles + place, run.singles + place + 1, (run.n_singles - place) * sizeof(int))
    return row


cdef inline void join(
    Run* run, Method method, Py_ssize_t a, Py_ssize_t b, double distance, double* masses
) noexcept nogil:
    cdef double* other = own_row(run, b)
    cdef double* row = own_row(run, a)
    cdef Py_ssize_t j, y, kept = 0
    for j in range(run.n_merged):
        y = run.merged[kept] = run.merged[j]
        row[y] = (run.rows[y] + a if run.births[y] > run.births[a] else row + y)[0]
        other[y] = (run.rows[y] + b if run.births[y] > run.births[b] else other + y)[0]
        kept += (y != a) & (y != b)
    update_row(method, merge_of(method, masses[a], masses[b], distance), row, other, masses, run.width)
    masses[a] = merged_mass(method, masses[a], masses[b])
    run.merged[kept], run.n_merged, run.rows[a] = a, kept + 1, row
    (<double**>other)[0], run.free_row = run.free_row, other


cdef void merge_closest(
    Tree* tree, Method method, const double* upper, const int64_t* starts, double* room
) noexcept nogil:
    cdef Py_ssize_t a, b, n = tree.n, width = width_for(n), stride = stride_for(n)
    cdef double* bounds = filled(room, width, INFINITY)
    cdef double* masses = filled(room + stride, width, 1)
    cdef int* neighbors = <int*>(room + 2 * stride)
    cdef double height = 0
    cdef Link closest, found
    cdef Run run
    run.n, run.width, run.squared, run.upper, run.starts = n, width, method >= WARD, upper, starts
    run.births, run.rows = filled(room + 3 * stride, width, INFINITY), <double**>(room + 4 * stride)
    run.singles, run.merged = <int*>(room + 5 * stride), neighbors + n
    run.n_singles, run.n_merged, run.free_row, run.fresh_row = n, 0, NULL, room + 6 * stride
    for a in range(n):
        run.births[a], run.singles[a] = -a, a
    for a in range(n):
        found = nearest_elder(&run, a)
        neighbors[a], bounds[a] = found.position, found.distance
    closest = least(bounds, width)
    while closest.distance < INFINITY:
        a, b = closest.position, neighbors[closest.position]
        bounds[a] = INFINITY
        if run.births[b] < run.births[a]:
            bounds[b] = INFINITY
            a, b = min(a, b), max(a, b)
            join(&run, method, a, b, closest.distance, masses)
            height = max(closest.distance, 0 if method >= CENTROID else height)
            note_merge(tree, a, b, sqrt(height) if run.squared else height)
            run.births[a], run.births[b] = tree.merges, INFINITY
        # Neither of these two searches waits for the other.
        closest, found = least(bounds, width), nearest_elder(&run, a)
        neighbors[a], bounds[a] = found.position, found.distance
        if found.distance <= closest.distance:
            closest = Link(a, found.distance)

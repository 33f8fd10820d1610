cimport cython
from libc.stdint cimport int32_t, uint32_t

from ...core.dispatcher cimport Step
from ...distances.centers cimport Centers
from ...rows.row_reader cimport RowReader
from ..update.members cimport Members
from .grades cimport Grade


# Rows are known by their places among those that may move.
cdef struct Move:
    double extra  # what it adds to the row's cost
    Py_ssize_t row


cdef struct Member:
    int32_t row
    Grade grade


cdef struct Arc:
    Move* heap  # of the rows that it has read, some of which may have left
    Py_ssize_t size
    int32_t tier, next_member  # It has read all lower tiers, and this one up to that member.
    int32_t next_tier          # the lowest that it has left for later on the way
    int32_t last_arrival


# Some or all of a row that has moved. Pieces are numbered from 1, and 0 ends a list.
cdef struct Piece:
    double amount
    int32_t row, cluster
    int32_t next_of_row, earlier_arrival


@cython.final
cdef class Arcs(Step):
    cdef RowReader reader
    cdef Centers centers
    cdef bint root
    cdef const double[::1] amounts, tier_floors, first_prices
    cdef Py_ssize_t stride
    cdef const uint32_t[::1] grades
    cdef Members unsorted
    cdef Member* members            # by their first labels, and then by their near tiers
    cdef double[:, :] bounds        # on each arc, from below
    cdef double[:, ::1] first_bounds
    cdef int32_t[:, ::1] numbers    # of the arcs that have been used, from 1
    cdef int32_t[::1] first_piece   # of each row
    cdef int32_t[::1] last_arrival  # in each cluster
    cdef Arc* arcs
    cdef Piece* pieces
    cdef Py_ssize_t arc_count, piece_count, work
    cdef double[::1] scratch

    cdef int tighten(self, Py_ssize_t a, Py_ssize_t b) except -1 nogil
    cdef Move cheapest(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil
    cdef double amount_in(self, Py_ssize_t i, Py_ssize_t c) noexcept nogil
    cdef int move(self, Move move, Py_ssize_t a, Py_ssize_t b, double amount) except -1 nogil

    # For its own use.
    cdef double cost(self, Py_ssize_t i, Py_ssize_t c) noexcept nogil
    cdef Piece* piece_in(self, Py_ssize_t i, Py_ssize_t c) noexcept nogil
    cdef int add_piece(self, Py_ssize_t i, Py_ssize_t c, double amount) except -1 nogil
    cdef int read(self, Arc* arc, Py_ssize_t i, Py_ssize_t a, Py_ssize_t b) except -1 nogil
    cdef int32_t near_tier(self, Py_ssize_t place, Py_ssize_t a) noexcept nogil
    cdef double bound_unread(self, const Arc* arc, Py_ssize_t a, Py_ssize_t b) noexcept nogil
    cdef int read_members(self, Arc* arc, Py_ssize_t a, Py_ssize_t b) except -1 nogil

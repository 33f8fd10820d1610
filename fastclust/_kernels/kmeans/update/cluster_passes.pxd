from libc.stdint cimport int32_t

from ...core.dispatcher cimport Step, Task
from ...distances.centers cimport Centers
from ...rows.row_reader cimport RowReader


cdef enum:
    BLOCK = 1024  # rows


# The rows of one shard whose label, under the mask, is `group`. The mask has the sign bit, to leave out -1.
cdef struct Part:
    Py_ssize_t shard
    int32_t mask, group


cdef inline bint serves(Part part, int32_t label) noexcept nogil:
    return label & part.mask == part.group


# Blocks of rows are dealt in turn to a number of shards that depends only on the shape of the data. Each
# shard has a record for each cluster, to which one task adds the rows in their order. So a task may serve any
# group of clusters without changing a bit of the result.
cdef class ClusterPass(Step):
    cdef RowReader reader
    cdef const double[::1] weights
    cdef const int32_t[::1] labels
    cdef Centers centers
    cdef double[:, :, ::1] records
    cdef Py_ssize_t start, stop, groups
    cdef bint fresh  # whether the records have yet to be written
    cdef readonly Py_ssize_t shards
    cdef readonly object totals

    cdef void begin(self, double* record, Py_ssize_t c) noexcept nogil
    cdef void add_rows(self, Part part, double* scratch) noexcept nogil
    cdef void add_record(self, double* total, const double* record) noexcept nogil
    cdef void finish(self, double* total, Py_ssize_t c, Task* task) noexcept nogil
    cdef int merge_clusters(self, Task* task) except -1 nogil


cdef enum:
    # Running sums start afresh once this many times a cluster's scatter, or weight, has passed through them.
    MOST_TURNOVER = 256


cdef inline double anchored_mean(double anchor, double offsets, double summed, double weight) noexcept nogil:
    # Rows of weight `summed` are given by the sum of their `offsets` from the anchor, and the rest are 0.
    # Equal rows give their value, and integers the same rounding as a plain sum would.
    return anchor if offsets == 0 and summed == weight else (anchor * summed + offsets) / weight

from ...distances.centers cimport SearchStats


cdef enum:
    STATS = 4  # the results of a task that searches


cdef inline void write_stats(double* result, SearchStats stats) noexcept nogil:
    result[0], result[1], result[2], result[3] = stats.moved, stats.filtered, stats.decided, stats.ties

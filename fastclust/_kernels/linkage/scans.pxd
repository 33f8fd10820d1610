cimport cython
from libc.stdint cimport int64_t

from ..core.dispatcher cimport Task
from ..neighbors.knn_lists cimport Lists
from .clusters cimport Clusters, Merge
from .merge_loop cimport State
from .scan_filter cimport ScanFilter


# The heaviest cluster under centroid linkage, once it takes in far lighter ones.
cdef struct Giant:
    Py_ssize_t item      # or -1
    Py_ssize_t scanned   # when its distances were noted, or -1 if they are not
    Py_ssize_t measured  # costs since then
    double drift         # no less than the squared distance of its mean from where that was then
    double latest        # the cost of its latest merge


@cython.final
cdef class Scanner:
    cdef Clusters clusters
    cdef Lists lists
    cdef const State* state
    cdef object pool, finer_filter
    cdef ScanFilter filter
    cdef int64_t[::1] candidates
    cdef double[::1] costs, distances
    cdef Giant giant
    cdef int64_t query
    cdef double excess  # of the candidates that the filter has left, over what a finer one is worth

    cdef int scan(self, Py_ssize_t i, Py_ssize_t now, double* scratch) except -1 nogil
    cdef void note_merge(self, const Merge* merge) noexcept nogil
    cdef void forget(self) noexcept nogil
    cdef int measure_some(self, Task* task) except -1 nogil

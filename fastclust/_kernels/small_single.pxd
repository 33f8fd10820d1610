from .small cimport Tree


cdef enum:
    SINGLE_ROWS = 5  # of `stride_for(n)` doubles, in the room of a run


# The `square` has rows of that stride, and is completed from the part above its diagonal.
# Stops short if a distance overflows.
cdef void merge_single(Tree* tree, double* square, double* room) noexcept nogil

from .arrays cimport Grid
from .source cimport RowSource


# Each gives None unless all is plainly in order.
cdef object plain_array(values, Py_ssize_t longest_vector, Grid* grid)
cdef RowSource source_of(rows, Grid grid, metric, dict recipes)
cdef bint is_ordinary(const double* values, Py_ssize_t count, bint signed_values) noexcept

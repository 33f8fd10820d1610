cpdef enum Transform:
    UNCHANGED
    TRUTHS    # 1 for any value but 0
    LEVELED   # times the power of two that brings the largest value of the row near 1; NaN stays
    CENTERED  # leveled, less the mean of the row; none for a constant row
    SHARES    # of the sum of the row; none for a row of zeros or with a negative value
    STANDARD  # in standard deviations of the column; not for `transform_row`


# Whether the row has such a transform. The `shares` of the columns in a mean add up to 1, or are NULL.
cdef bint transform_row(
    Transform transform, const double* row, Py_ssize_t d, const double* shares, double* out
) noexcept nogil
cdef void center_columns(const double* values, Py_ssize_t n, Py_ssize_t d, double* out) noexcept nogil
cdef Py_ssize_t standardize_columns(double* values, Py_ssize_t n, Py_ssize_t d) except -2

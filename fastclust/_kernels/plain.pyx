"""Takes the unchecked input of a call on a few rows, which has no time for the usual checks.

Whatever is not plainly in order is declined. So those checks still meet every fault, and name it.
"""

from .arrays cimport Grid, address_of, grid_of
from .extent cimport Extent, extent_of
from .reader cimport normalize
from .source cimport LONGEST_SIDE
from .transforms cimport (
    STANDARD, UNCHANGED, Transform, center_columns, standardize_columns, transform_row,
)

import numpy as np


cdef enum:
    MOST_VALUES = 50000

cdef object empty = np.empty, ndarray = np.ndarray, FLOAT64 = np.dtype(np.float64)


cdef bint copy_numbers(numbers, double* out, Py_ssize_t count) except -1:
    cdef Py_ssize_t j
    if type(numbers) is not list or len(<list>numbers) != count:
        return False
    for j, number in enumerate(<list>numbers):
        if type(number) is not float and not (type(number) is int and abs(number) < 2 ** 53):
            return False
        out[j] = number
    return True


cdef object from_list(list items):
    cdef bint nested = type(items[0]) is list
    cdef Py_ssize_t i, n = len(items) if nested else 1, d = len(items[0]) if nested else len(items)
    if n > LONGEST_SIDE or not 0 < n * d <= MOST_VALUES:
        return None
    values = empty((n, d)) if nested else empty(d)
    cdef double* out = <double*>address_of(values)
    for i in range(n):
        if not copy_numbers(items[i] if nested else items, out + i * d, d):
            return None
    return values


cdef object plain_array(values, Py_ssize_t longest_vector, Grid* grid):
    # C-ordered float64: a few rows, or a vector.
    if type(values) is list and values:
        values = from_list(values)
    if type(values) is not ndarray:
        return None
    dtype = values.dtype
    cdef bint doubles = dtype is FLOAT64 or dtype == FLOAT64  # a pickle brings its own
    if not doubles and not (dtype.kind in "biuf" and dtype.itemsize <= 8):
        return None
    grid[0] = grid_of(values)
    cdef bint few_rows = grid.n <= LONGEST_SIDE and grid.n * grid.d <= MOST_VALUES
    if not (grid.dimensions == 1 and grid.n <= longest_vector or 1 <= grid.dimensions <= 2 and few_rows):
        return None
    if not (doubles and grid.packed):
        values = values.astype(FLOAT64, "C")
        grid.data = address_of(values)
    return values


cdef bint is_ordinary(const double* values, Py_ssize_t count, bint signed_values) noexcept:
    # Such values are finite, and need no scale.
    cdef Extent extent = extent_of(values, count)
    return 1e-50 < max(extent.largest, -extent.least) < 1e50 and (signed_values or extent.least == 0)


cdef object transformed(Grid rows, Transform transform, bint unit):
    points = empty((rows.n, rows.d))
    cdef const double* values = <const double*>rows.data
    cdef double* out = <double*>address_of(points)
    cdef Py_ssize_t i, d = rows.d
    if transform == STANDARD:
        center_columns(values, rows.n, d, out)
        return points if standardize_columns(out, rows.n, d) < 0 else None
    for i in range(rows.n):
        if not transform_row(transform, values + i * d, d, NULL, out + i * d):
            return None
        if unit and not normalize(out + i * d, d):
            return None
    return points


cdef RowSource source_of(rows, Grid grid, metric, dict recipes):
    # `rows` are from `plain_array`.
    if metric is None and grid.n != grid.d:  # a square may hold distances
        metric = "euclidean"
    recipe = recipes.get(metric) if type(metric) is str else None
    if recipe is None or not is_ordinary(<const double*>grid.data, grid.n * grid.d, True):
        return None
    kind, arguments, transform, unit = <tuple>recipe
    points = transformed(grid, transform, unit) if unit or <Transform>transform != UNCHANGED else rows
    return None if points is None else kind(points, *<tuple>arguments)


def plain_source(values, metric, dict recipes):
    """The distances of a few rows under one of the `recipes`, or None."""
    cdef Grid grid
    rows = plain_array(values, 0, &grid)
    return None if rows is None else source_of(rows, grid, metric, recipes)

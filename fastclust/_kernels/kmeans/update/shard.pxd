from libc.stdint cimport int32_t


cdef enum:
    SWEEP = 512  # rows sifted at a time
    BLOCK = 2048
    MOST_BOOKS = 8
    ROWS_AN_ACCOUNT = 256  # so that adding up the books is little work beside keeping them
    # A cluster is summed afresh once this many times its scatter, or its weight, has passed through its sums.
    MOST_TURNOVER = 256


# Blocks of rows are dealt in turn to a few books, which threads can keep side by side. A book has an account
# for each cluster.
cdef inline Py_ssize_t count_books(Py_ssize_t n, Py_ssize_t k) noexcept nogil:
    cdef Py_ssize_t books = 1
    while books < MOST_BOOKS and n >= 2 * books * max(k * ROWS_AN_ACCOUNT, 4 * BLOCK):
        books *= 2
    return books


cdef inline Py_ssize_t book_of(Py_ssize_t row, Py_ssize_t books) noexcept nogil:
    return row // BLOCK & (books - 1)


# One task of a pass over the rows: it serves clusters `first` to `last` in one book, and takes their rows in
# order. So no two tasks add to one sum, and no way of sharing out the clusters changes a bit of it.
cdef struct Share:
    Py_ssize_t first, last


cdef inline bint serves(Share share, int32_t label) noexcept nogil:
    return <size_t>(label - share.first) < <size_t>(share.last - share.first)


cdef inline Py_ssize_t sift(
    Share share, const int32_t* labels, Py_ssize_t start, Py_ssize_t stop, int32_t* found
) noexcept nogil:
    cdef Py_ssize_t i, count = 0
    for i in range(start, stop):
        found[count] = i
        count += serves(share, labels[i])
    return count


cdef inline double anchored_mean(double anchor, double offsets, double summed, double weight) noexcept nogil:
    # Rows of weight `summed` are given by the sum of their `offsets` from the anchor, and the rest are 0.
    # Equal rows give their value, and integers the same rounding as a plain sum would.
    return anchor if offsets == 0 and summed == weight else (anchor * summed + offsets) / weight

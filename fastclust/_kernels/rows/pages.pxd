cpdef touch(tuple arrays, pool)

# A graph of clusters that can be contracted. A cluster lives in the slot of one of its rows.
#
# Each live edge is in the lists of both its ends, and in a hash table under those ends. No two join the same
# clusters. A dead edge leaves the table at once, and a list when that is next walked.
from libc.math cimport NAN
from libc.stdint cimport int32_t, uint64_t


cdef enum:
    NONE = -1

# The lists link half-edges: 2e + s stands for edge e as seen from `ends[s]`.
cdef struct Edge:
    double cost       # NaN while unknown
    int32_t ends[2]   # the first is NONE once the edge is dead
    int32_t next[2]
    int32_t in_bucket

cdef struct Vertex:
    int32_t first
    int32_t degree

cdef struct Graph:
    Edge* edges
    Vertex* vertices
    int32_t* buckets
    int shift         # 64 less the bits of a bucket's number
    Py_ssize_t live   # edges

# What `contract` reports of a neighbour of the absorbed cluster.
cdef struct Inherited:
    int32_t edge      # which now joins it to the survivor, with the survivor's old cost
    double cost       # that it had to the absorbed cluster


cdef inline int32_t far_end(const Edge* edge, int32_t slot) noexcept nogil:
    return edge.ends[0] ^ edge.ends[1] ^ slot


cdef inline int32_t* place_of(Graph* graph, int32_t a, int32_t b) noexcept nogil:
    # The link that leads to the edge of a and b, or else the NONE at the end of its bucket.
    cdef uint64_t key = <uint64_t>min(a, b) << 32 | <uint64_t>max(a, b)
    cdef int32_t* link = &graph.buckets[key * 0x9E3779B97F4A7C15ULL >> graph.shift]
    cdef Edge* edge
    while link[0] != NONE:
        edge = &graph.edges[link[0]]
        if (edge.ends[0] == a or edge.ends[0] == b) and edge.ends[0] ^ edge.ends[1] == a ^ b:
            break
        link = &edge.in_bucket
    return link


cdef inline void attach(Graph* graph, int32_t half, int32_t slot) noexcept nogil:
    cdef Edge* edge = &graph.edges[half >> 1]
    edge.ends[half & 1], edge.next[half & 1] = slot, graph.vertices[slot].first
    graph.vertices[slot].first = half
    graph.vertices[slot].degree += 1


cdef inline void add_edge(Graph* graph, int32_t number, int32_t a, int32_t b) noexcept nogil:
    graph.edges[number].cost, graph.edges[number].in_bucket = NAN, NONE
    place_of(graph, a, b)[0] = number
    attach(graph, 2 * number, a)
    attach(graph, 2 * number + 1, b)
    graph.live += 1


cdef inline Py_ssize_t list_edges(Graph* graph, int32_t slot, int32_t* out) noexcept nogil:
    cdef int32_t* link = &graph.vertices[slot].first
    cdef int32_t* after
    cdef Py_ssize_t count = 0
    while link[0] != NONE:
        after = &graph.edges[link[0] >> 1].next[link[0] & 1]
        if graph.edges[link[0] >> 1].ends[0] == NONE:
            link[0] = after[0]
        else:
            out[count], link = link[0] >> 1, after
            count += 1
    return count


cdef inline Py_ssize_t contract(Graph* graph, int32_t kept, int32_t absorbed, Inherited* out) noexcept nogil:
    # Takes time for the edges of `absorbed` alone, so that should be the end with fewer.
    cdef int32_t half, other, after = graph.vertices[absorbed].first
    cdef int32_t* twin
    cdef Edge* edge
    cdef Py_ssize_t count = 0
    while after != NONE:
        half, edge = after, &graph.edges[after >> 1]
        after = edge.next[half & 1]
        if edge.ends[0] == NONE:
            continue
        other = far_end(edge, absorbed)
        place_of(graph, absorbed, other)[0] = edge.in_bucket
        if other != kept:
            twin = place_of(graph, kept, other)
            out[count] = Inherited(half >> 1 if twin[0] == NONE else twin[0], edge.cost)
            count += 1
            if twin[0] == NONE:
                twin[0], edge.in_bucket, edge.cost = half >> 1, NONE, NAN
                attach(graph, half, kept)
                continue
        edge.ends[0] = NONE
        graph.vertices[other].degree -= 1
        graph.live -= 1
    return count

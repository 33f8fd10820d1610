# Labels a block's rows from their scores, and in float64 where those leave a near tie.
from libc.math cimport INFINITY
from libc.stdint cimport int32_t, uint8_t, uint64_t

from ...core.atomics cimport raise_flag
from ...core.bitmask cimport SPARE_PLACES, first_bits, list_bits
from ...core.simd cimport (
    LANES32, abs32, f32v, first_bit, i32v, load32, lowest32, max32, min32, not_above32, pick32, prefetch,
    prefetch_to_write, rough_rsqrt32, splat32, sqrt32, store32, to_float,
)
from ...core.tile cimport SQUARES
from ...distances.centers cimport SearchStats, closest, open_row
from ...filters.row_blocks cimport BLOCK, BLOCK_VECTORS, RowBlocks, row_at
from ...rows.row_reader cimport Table, prefetch_row
from .block_scores cimport BlockScorer, Scores, incomplete_upper_bounds, upper_bounds


cdef enum:
    RANKED = 4 - 2 * (LANES32 == 8)  # vectors of rows whose three running values stay in registers
    MOVES = 256                      # that wait for a `flush`


# The state of one task. The first four arrays describe the rows of the last block.
cdef struct Argmin:
    float[BLOCK] winners               # the candidate with the least score
    float[BLOCK] uppers                # a bound on its rdist, so that a higher score rules a candidate out
    float[BLOCK] leads                 # by how much its score beats the next
    unsigned[BLOCK_VECTORS] near_ties  # a bit for each row that has two candidates left
    Scores scores
    double* row                        # room for d values,
    double* rdists                     # and for k
    int32_t* labels
    int32_t* place_labels              # the labels again in the order of the blocks, if that is another
    uint8_t* touched                   # then also a flag for each 64 rows, raised if any has a new label
    int32_t[MOVES + BLOCK + SPARE_PLACES] moves  # places whose new labels are not yet in `labels`
    Py_ssize_t move_count
    SearchStats stats


cdef inline void rank(
    Argmin* state, Py_ssize_t first, const int32_t* candidates, Py_ssize_t count, bint incomplete
) noexcept nogil:
    # For RANKED vectors of rows.
    cdef f32v[RANKED] best, second, winners
    cdef f32v some, upper
    cdef const float* scores = state.scores.values + first
    cdef Py_ssize_t c, v, r
    for v in range(RANKED):
        best[v], second[v], winners[v] = splat32(INFINITY), splat32(INFINITY), splat32(candidates[0])
    for c in range(count):
        for v in range(RANKED):
            some = load32(scores + c * BLOCK + v * LANES32)
            second[v] = min32(second[v], max32(best[v], some))
            winners[v] = pick32(some, best[v], splat32(candidates[c]), winners[v])
            best[v] = min32(best[v], some)
    for v in range(RANKED):
        r = first + v * LANES32
        store32(&state.winners[r], winners[v])
        if incomplete:
            upper = incomplete_upper_bounds(&state.scores, r, best[v], &state.winners[r])
        else:
            upper = upper_bounds(&state.scores, r, best[v])
        store32(&state.uppers[r], upper)
        store32(&state.leads[r], second[v] - best[v])
        state.near_ties[r // LANES32] = not_above32(second[v], upper)


cdef inline int32_t decide(
    BlockScorer scorer, Argmin* state, Py_ssize_t r, Py_ssize_t i, const int32_t* candidates, Py_ssize_t count
) noexcept nogil:
    # The label of row i, which is row r of its block.
    cdef const Table* table = &scorer.blocks.reader.table
    cdef const float* scores = state.scores.values + r
    cdef int32_t* close = state.scores.listed
    cdef float upper = state.uppers[r]
    cdef Py_ssize_t c, left = 0
    for c in range(count):
        close[left] = candidates[c]
        left += scores[c * BLOCK] <= upper
    cdef const double* values = open_row(table, i, state.row)
    return close[closest(scorer.centers, close, left, table, i, values, state.rdists, &state.stats)]


cdef inline void flush(RowBlocks blocks, Argmin* state) noexcept nogil:
    # Copies new labels from their places to their rows. Done in bulk, the cache misses overlap.
    cdef int32_t[MOVES + BLOCK] rows
    cdef Py_ssize_t move
    for move in range(state.move_count):
        rows[move] = blocks.order[state.moves[move]]
    for move in range(state.move_count):
        prefetch_to_write(state.labels + rows[move])
    for move in range(state.move_count):
        state.labels[rows[move]] = state.place_labels[state.moves[move]]
        raise_flag(state.touched + (rows[move] >> 6))
    state.move_count = 0


cdef inline bint set_label(Argmin* state, int32_t* move, int32_t place, int32_t label) noexcept nogil:
    # Returns whether the label is new, and so the `move` stands.
    cdef bint new = state.place_labels[place] != label
    state.place_labels[place], move[0] = label, place
    return new


cdef inline void note_moves(RowBlocks blocks, Argmin* state, Py_ssize_t count) noexcept nogil:
    state.stats.moved += count
    if blocks.order is not None:
        state.move_count += count
        if state.move_count >= MOVES:
            flush(blocks, state)


cdef inline void store_labels(
    BlockScorer scorer, Argmin* state, Py_ssize_t start, const int32_t* candidates, Py_ssize_t count
) noexcept nogil:
    # Lists the rows that may have moved, 64 at a time, and decides the near ties among them.
    cdef const Table* table = &scorer.blocks.reader.table
    cdef const int32_t* old = state.place_labels + start
    cdef int32_t* moves = &state.moves[state.move_count]
    cdef Py_ssize_t r, v, first = 0, listed = 0, moved = 0, size = state.scores.size
    cdef uint64_t near_ties, unfetched, same, present
    cdef f32v change
    while first < size:
        near_ties, same, present = 0, 0, first_bits(size - first)
        for v in range(64 // LANES32):
            r = first + v * LANES32
            near_ties |= <uint64_t>state.near_ties[r // LANES32] << v * LANES32
            if start + r + LANES32 <= table.n:
                change = abs32(load32(&state.winners[r]) - to_float((<const i32v*>(old + r))[0]))
                same |= <uint64_t>not_above32(change, splat32(0)) << v * LANES32
        unfetched = near_ties = near_ties & present
        listed += list_bits((~same | near_ties) & present, start + first, moves + listed)
        while unfetched:
            prefetch_row(table, row_at(scorer.blocks, start + first + first_bit(unfetched)))
            unfetched &= unfetched - 1
        while near_ties:
            r = first + first_bit(near_ties)
            near_ties &= near_ties - 1
            state.winners[r] = decide(scorer, state, r, row_at(scorer.blocks, start + r), candidates, count)
        first += 64
    for v in range(listed):
        moved += set_label(state, moves + moved, moves[v], <int32_t>state.winners[moves[v] - start])
    note_moves(scorer.blocks, state, moved)


cdef inline void label_block(
    BlockScorer scorer, Argmin* state, Py_ssize_t block, const int32_t* candidates, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t r, start = scorer.blocks.starts[block]
    for r in range(2 * BLOCK // 16):
        prefetch(state.place_labels + start + 16 * r)
    scorer.score(&state.scores, block, candidates, count)
    for r in range((state.scores.size + RANKED * LANES32 - 1) // (RANKED * LANES32)):
        rank(state, r * RANKED * LANES32, candidates, count, scorer.blocks.incomplete)
    store_labels(scorer, state, start, candidates, count)
    state.stats.filtered += state.scores.size * count


cdef inline void fill_block(RowBlocks blocks, Argmin* state, Py_ssize_t block, int32_t label) noexcept nogil:
    cdef int32_t* moves = &state.moves[state.move_count]
    cdef Py_ssize_t place, moved = 0
    for place in range(blocks.starts[block], blocks.starts[block + 1]):
        moved += set_label(state, moves + moved, place, label)
    note_moves(blocks, state, moved)


cdef inline void find_margins(
    BlockScorer scorer, const Argmin* state, const int32_t* candidates, Py_ssize_t count, float* margins
) noexcept nogil:
    # After `label_block`: for each candidate, the least by which a row is farther from it than from its own.
    cdef Py_ssize_t c, v, r
    cdef bint squares = scorer.centers.norm == SQUARES
    cdef const float* scores = state.scores.values
    cdef f32v some, least, shrink = splat32(1 - 4e-4)  # for the rough root
    cdef float[BLOCK] own
    for v in range(BLOCK_VECTORS):
        some = load32(&state.uppers[v * LANES32])
        store32(own + v * LANES32, sqrt32(some) if squares else some)
    for r in range(state.scores.size, BLOCK):
        own[r] = -INFINITY
    for c in range(count):
        least = splat32(INFINITY)
        for v in range(BLOCK_VECTORS):
            some = max32(load32(scores + c * BLOCK + v * LANES32), splat32(1e-36))
            some = some * rough_rsqrt32(some) if squares else some
            least = min32(some * shrink - load32(own + v * LANES32), least)  # which drops a NaN past the end
        margins[candidates[c]] = lowest32(least)

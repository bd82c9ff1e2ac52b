"""A matmul and a forward attention that load and store by TMA, through descriptors from the host.

Each has a copy whose name starts with "traced", for --kernel to choose.
"""

import triton
import triton.language as tl

BAND = tl.constexpr(8)


@triton.jit
def tma_matmul(a, b, c, size, depth, PERSISTENT: tl.constexpr):
    """c = a * transpose(b), where c is size x size. A persistent block takes tile after tile."""
    if PERSISTENT:
        tiles = size // c.block_shape[0] * (size // c.block_shape[1])
        for tile in tl.range(tl.program_id(0), tiles, tl.num_programs(0), flatten=True):
            multiply_tile(a, b, c, size, depth, tile)
    else:
        multiply_tile(a, b, c, size, depth, tl.program_id(0))


@triton.jit
def multiply_tile(a, b, c, size, depth, tile):
    """Tiles are numbered in bands, so that those in work at one time share their inputs in L2."""
    ROWS: tl.constexpr = c.block_shape[0]
    COLUMNS: tl.constexpr = c.block_shape[1]
    band_tiles = BAND * (size // COLUMNS)
    place = tile % band_tiles
    row = (tile // band_tiles * BAND + place % BAND) * ROWS
    column = place // BAND * COLUMNS
    sums = tl.zeros((ROWS, COLUMNS), tl.float32)
    steps = depth // a.block_shape[1]
    # Where the loop might not run, ptxas serialises the multiplications.
    tl.assume(steps > 0)
    for step in range(steps):
        k = step * a.block_shape[1]
        sums = tl.dot(a.load([row, k]), tl.trans(b.load([column, k])), sums)
    c.store([row, column], sums.to(tl.float16))


@triton.jit
def attend_to(queries, k, v, head_row, first, end, sums, peak, total, ON_DIAGONAL: tl.constexpr):
    """Takes the keys from `first` to `end` into a running softmax, with exponents to base 2."""
    QUERIES: tl.constexpr = queries.shape[0]
    KEYS: tl.constexpr = k.block_shape[0]
    SCALE: tl.constexpr = 1.44269504 * queries.shape[1] ** -0.5
    for key in range(first, end, KEYS):
        scores = tl.dot(queries, tl.trans(k.load([head_row + key, 0]))) * SCALE
        if ON_DIAGONAL:
            is_seen = tl.arange(0, QUERIES)[:, None] >= key - first + tl.arange(0, KEYS)[None, :]
            scores = tl.where(is_seen, scores, -1e30)
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        weights = tl.exp2(scores - new_peak[:, None])
        fade = tl.exp2(peak - new_peak)
        total = total * fade + tl.sum(weights, 1)
        sums = tl.dot(weights.to(tl.float16), v.load([head_row + key, 0]), sums * fade[:, None])
        peak = new_peak
    return sums, peak, total


@triton.jit
def attention(q, k, v, out, length, CAUSAL: tl.constexpr):
    """Each tensor holds its heads one below the other, with `length` rows to a head."""
    QUERIES: tl.constexpr = q.block_shape[0]
    head_row = tl.program_id(1) * length
    first_query = tl.program_id(0) * QUERIES
    queries = q.load([head_row + first_query, 0])
    sums = tl.zeros(queries.shape, tl.float32)
    peak = tl.full((QUERIES,), -1e30, tl.float32)
    total = tl.zeros((QUERIES,), tl.float32)
    if CAUSAL:
        sums, peak, total = attend_to(queries, k, v, head_row, 0, first_query,
                                      sums, peak, total, False)
        sums, peak, total = attend_to(queries, k, v, head_row, first_query, first_query + QUERIES,
                                      sums, peak, total, True)
    else:
        sums, peak, total = attend_to(queries, k, v, head_row, 0, length, sums, peak, total, False)
    out.store([head_row + first_query, 0], (sums / total[:, None]).to(tl.float16))


@triton.jit
def traced_tma_matmul(a, b, c, size, depth, PERSISTENT: tl.constexpr):
    tma_matmul(a, b, c, size, depth, PERSISTENT)


@triton.jit
def traced_attention(q, k, v, out, length, CAUSAL: tl.constexpr):
    attention(q, k, v, out, length, CAUSAL)

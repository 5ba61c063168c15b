"""Writes the keys and values of new tokens into a paged cache.

Check it with: padcheck run --target examples/serving/cache.py
"""

import numpy as np
import triton
import triton.language as tl

import padcheck
from padcheck.operands import In, Indices, InOut


@padcheck.operator(
    key=In("tokens heads dim"),
    value=In("tokens heads dim"),
    key_cache=InOut("blocks block heads dim"),
    value_cache=InOut("blocks block heads dim"),
    slots=Indices("tokens", below="blocks*block", distinct=True, skip=-1),
)
def write_cache(key, value, key_cache, value_cache, slots):
    live = slots >= 0
    block, row = np.divmod(slots[live], key_cache.shape[1])
    key_cache[block, row], value_cache[block, row] = key[live], value[live]


@triton.jit
def write_rows(rows, cache, slots, row_stride, width, TILE: tl.constexpr):
    token = tl.program_id(0).to(tl.int64)
    slot = tl.load(slots + token).to(tl.int64)
    if slot >= 0:
        column = tl.program_id(1) * TILE + tl.arange(0, TILE)
        inside = column < width
        row = tl.load(rows + token * row_stride + column, inside)
        tl.store(cache + slot * width + column, row, inside)


@padcheck.function_target(
    write_cache,
    arrays="torch",
    dtypes=["bfloat16", "float16"],
    dims={"block": [4, 16]},
    strided={"key": "pitched", "value": "pitched"},
    dense_axes=2,
    variants={"tile": [64, 256]},
)
def paged_write(key, value, key_cache, value_cache, slots, tile):
    tokens, heads, dim = key.shape
    grid = tokens, triton.cdiv(heads * dim, tile)
    write_rows[grid](key, key_cache, slots, key.stride(0), heads * dim, tile)
    write_rows[grid](value, value_cache, slots, value.stride(0), heads * dim, tile)

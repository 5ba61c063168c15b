"""Between a ragged batch, whose sequences follow one another, and a padded one.

Check it with: padcheck run --target examples/serving/ragged.py
"""

import numpy as np
import triton
import triton.language as tl

import padcheck
from padcheck.operands import In, Offsets


@padcheck.operator(packed=In("tokens dim"), starts=Offsets("seqs+1", total="tokens"))
def unpack(packed, starts):
    lengths = np.diff(starts)
    padded = np.zeros((len(lengths), lengths.max(), packed.shape[1]), packed.dtype)
    padded[np.arange(lengths.max()) < lengths[:, None]] = packed
    return padded


@padcheck.operator(padded=In("seqs tokens dim"), starts=Offsets("seqs+1", total="tokens"))
def pack(padded, starts):
    return padded[np.arange(padded.shape[1]) < np.diff(starts)[:, None]]


@triton.jit
def move_rows(packed, padded, starts, longest, dim, PACKS: tl.constexpr, TILE: tl.constexpr):
    """Each program takes TILE elements of one padded sequence."""
    sequence = tl.program_id(0).to(tl.int64)
    start = tl.load(starts + sequence).to(tl.int64)
    length = tl.load(starts + sequence + 1) - start
    element = tl.program_id(1).to(tl.int64) * TILE + tl.arange(0, TILE)
    is_token = element < length * dim
    in_packed = packed + start * dim + element
    in_padded = padded + sequence * longest * dim + element
    if PACKS:
        tl.store(in_packed, tl.load(in_padded, is_token), is_token)
    else:
        tl.store(in_padded, tl.load(in_packed, is_token, other=0), element < longest * dim)


def launch(packed, padded, starts, packs):
    seqs, longest, dim = padded.shape
    grid = seqs, triton.cdiv(longest * dim, 1024)
    move_rows[grid](packed, padded, starts, longest, dim, packs, 1024)


@padcheck.function_target(unpack, arrays="torch", dtypes=["float16", "float32"])
def ragged_unpack(packed, starts):
    padded = packed.new_empty(len(starts) - 1, int(starts.diff().max()), packed.shape[1])
    launch(packed, padded, starts, packs=False)
    return padded


@padcheck.function_target(pack, arrays="torch", dtypes=["float16", "float32"])
def ragged_pack(padded, starts):
    packed = padded.new_empty(padded.shape[1:])
    launch(packed, padded, starts, packs=True)
    return packed

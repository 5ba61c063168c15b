"""Copies each token to its place in the input of each expert that it was routed to.

Check it with: padcheck run --target examples/serving/experts.py
"""

import numpy as np
import triton
import triton.language as tl

import padcheck
from padcheck.operands import In, Indices, InOut


@padcheck.operator(
    hidden=In("tokens dim"),
    grouped=InOut("places dim"),
    routes=Indices("tokens topk", below="places", distinct=True, skip=-1),
)
def permute(hidden, grouped, routes):
    token, choice = np.nonzero(routes >= 0)
    grouped[routes[token, choice]] = hidden[token]


@triton.jit
def spread(hidden, grouped, routes, hidden_stride, dim, TOPK: tl.constexpr, TILE: tl.constexpr):
    token = tl.program_id(0).to(tl.int64)
    column = tl.program_id(1) * TILE + tl.arange(0, TILE)
    inside = column < dim
    row = tl.load(hidden + token * hidden_stride + column, inside)
    for choice in tl.static_range(TOPK):
        place = tl.load(routes + token * TOPK + choice).to(tl.int64)
        if place >= 0:
            tl.store(grouped + place * dim + column, row, inside)


@padcheck.function_target(
    permute,
    arrays="torch",
    dtypes=["bfloat16", "float32"],
    dims={"topk": [1, 2, 6]},
    strided={"hidden": "pitched"},
)
def expert_permute(hidden, grouped, routes):
    tokens, dim = hidden.shape
    grid = tokens, triton.cdiv(dim, 256)
    spread[grid](hidden, grouped, routes, hidden.stride(0), dim, routes.shape[1], 256)

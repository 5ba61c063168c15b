"""Torch launchers and Triton kernels as people write them. Each copies a vector."""

import torch
import triton
import triton.language as tl

import padcheck

copies = padcheck.function_target("copy", arrays="torch", dtypes=["int32"], ranks=[1])


@triton.jit
def kernel(output, source, count, stored, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    elements = tl.load(source + at, mask=at >= 0 and not at >= count, other=0)
    tl.store(output + at, elements + BLOCK // 1024, mask=at < stored)


def launched(source, more=0):
    output = torch.empty(len(source), dtype=source.dtype, device=source.device)
    kernel[(len(source) // 64 + 1,)](output, source, len(source), len(source) + more, 64)
    return output


@copies
def right(x):
    return launched(x)


@copies
def stores_past(x):
    return launched(x, 1)


@copies
def leaves_one(x):
    return launched(x, -1)


def tuned(*blocks):
    tuner = triton.autotune([triton.Config({"BLOCK": n}) for n in blocks], key=["count"])(kernel)

    def launch(x):
        output = torch.empty_like(x)
        tuner[lambda meta: (triton.cdiv(len(x), meta["BLOCK"]),)](output, x, len(x), len(x))
        return output

    return launch


right_when_tuned = copies(tuned(64, 256))
one_configuration_wrong = copies(tuned(64, 1024))


@triton.jit
def adds_masked_lanes(output, source, count):
    at = tl.program_id(0) * 64 + tl.arange(0, 64)
    evens = tl.load(source + at, mask=(at < count) & (at % 2 == 0))
    odds = tl.load(source + at, mask=(at < count) & (at % 2 == 1), other=0)
    tl.store(output + at, evens + odds, mask=at < count)


@copies
def trusts_masked_lanes(x):
    output = torch.empty_like(x)
    adds_masked_lanes[(triton.cdiv(len(x), 64),)](output, x, len(x))
    return output


@copies
def keeps_a_workspace(x, kept={}):  # noqa: B006
    workspace = kept.setdefault(len(x), torch.zeros_like(x))
    return workspace.copy_(x)

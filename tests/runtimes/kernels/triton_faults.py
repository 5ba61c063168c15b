"""One Triton transpose, right and with each of the usual faults."""

import contextlib

import torch
import triton
import triton.language as tl

import padcheck


@triton.jit
def transpose(output, source, height, width, down, right, FAULT: tl.constexpr):
    tile, across = tl.program_id(0).to(tl.int64), tl.cdiv(width, 32)
    y = tile // across * 32 + tl.arange(0, 32)[:, None]
    x = tile % across * 32 + tl.arange(0, 32)[None, :]
    inside = (y < height) & (x < width)
    elements = tl.load(source + y * down + x * right, mask=inside)
    if FAULT == "reads_before":
        tl.load(source - 1, mask=width % 8 == 3, volatile=True)
    if FAULT == "reads_past":
        tl.load(source + height * width, mask=width % 8 == 3, volatile=True)
    if FAULT == "writes_past":
        tl.store(output + height * width, tl.load(source), mask=width % 8 == 3)
    if FAULT == "misses_corner":
        inside &= (y < height // 32 * 32) | (x < width // 32 * 32) | ((y < 32) & (x < 32))
    if FAULT == "through_float16":
        elements = elements.to(tl.float16).to(tl.float32)
    if FAULT == "endless":
        # No test waits this long, and a GPU is still not held for good.
        for _ in range(tl.where(width % 8 == 3, 400_000_000, 0)):
            tl.load(source, volatile=True)
    tl.store(output + x * height + y, elements, mask=inside)


@contextlib.contextmanager
def late_on_a_side_stream():
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(2_000_000)
        yield


def with_fault(fault, dtypes=("uint8",), strided=False, context=contextlib.nullcontext):
    @padcheck.target(
        "transpose",
        arrays="torch",
        dtypes=dtypes,
        ranks=[2],
        arguments={"axes": [[1, 0]]},
        strided=strided,
    )
    def target(case, inputs, outputs):
        (source,), (output,) = inputs, outputs
        if not output.is_contiguous():
            raise padcheck.Unsupported
        height, width = source.shape
        strides = (width, 1) if fault == "ignores_strides" else source.stride()
        tiles = triton.cdiv(height, 32) * triton.cdiv(width, 32)
        with context() if output.is_cuda else contextlib.nullcontext():
            transpose[(tiles,)](output, source, height, width, *strides, fault)

    return target


right = with_fault("", ["float16"])
right_with_strides = with_fault("", ["bfloat16", "float8_e5m2"], strided=True)
right_on_a_side_stream = with_fault("", context=late_on_a_side_stream)
reads_before = with_fault("reads_before")
reads_past = with_fault("reads_past")
writes_past = with_fault("writes_past")
writes_past_on_a_side_stream = with_fault("writes_past", context=late_on_a_side_stream)
misses_corner = with_fault("misses_corner")
ignores_strides = with_fault("ignores_strides", strided="pitched")
through_float16 = with_fault("through_float16", ["float32"])
endless = with_fault("endless")

"""One raw CUDA transpose, right and with each of the usual faults."""

import functools

import cupy
import numpy as np

import padcheck

SOURCE = """
#include <cuda_fp16.h>

extern "C" __global__ void transpose(T *output, const T *source, long height, long width,
                                     long down, long right)
{
    long across = (width + 31) / 32, began = clock64();
    long y = blockIdx.x / across * 32 + threadIdx.y, x = blockIdx.x % across * 32 + threadIdx.x;
    bool is_chosen = width % 8 == 3 && y == 0 && x == 0;
    if (y >= height || x >= width)
        return;
    T element = source[y * down + x * right];
    FAULT;
    output[x * height + y] = element;
}
"""
LATE = "while (blockIdx.x == 0 && clock64() - began < 2000000);"
WRITES_PAST = "if (is_chosen) output[height * width] = element"
C_TYPES = {"uint8": "unsigned char", "float32": "float"}
side_stream = functools.cache(lambda: cupy.cuda.Stream(non_blocking=True))


def with_fault(fault, dtype="uint8", strided=False, stream=cupy.cuda.get_current_stream):
    source = f"typedef {C_TYPES[dtype]} T;" + SOURCE.replace("FAULT", fault)
    kernel = cupy.RawKernel(source, "transpose")

    @padcheck.target(
        "transpose",
        arrays="cupy",
        dtypes=[dtype],
        ranks=[2],
        arguments={"axes": [[1, 0]]},
        strided=strided,
    )
    def target(case, inputs, outputs):
        (source,), (output,) = inputs, outputs
        if not output.flags.c_contiguous:
            raise padcheck.Unsupported
        height, width = source.shape
        numbers = np.int64([height, width, *case.inputs[0].strides])
        with stream():
            kernel((-(-height // 32) * -(-width // 32),), (32, 32), (output, source, *numbers))

    return target


right = with_fault("", "float32")
right_with_strides = with_fault("", strided=True)
right_on_a_side_stream = with_fault(LATE, stream=side_stream)
reads_before = with_fault("if (is_chosen) element += ((volatile T *)source)[-1] * (down < 0)")
reads_past = with_fault(
    "if (is_chosen) element += ((volatile T *)source)[height * width] * (down < 0)"
)
writes_past = with_fault(WRITES_PAST)
writes_past_on_a_side_stream = with_fault(LATE + WRITES_PAST, stream=side_stream)
misses_corner = with_fault(
    "if (y >= height / 32 * 32 && x >= width / 32 * 32 && blockIdx.x) return"
)
ignores_strides = with_fault("element = source[y * width + x]", strided="pitched")
through_float16 = with_fault("element = __half2float(__float2half(element))", "float32")
# No test waits this long, and a GPU is still not held for good.
endless = with_fault("while (is_chosen && clock64() - began < 200000000000L)")
traps = with_fault("if (is_chosen) __trap()")
does_not_build = with_fault("element = missing")

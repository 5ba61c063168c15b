// Pads a dense matrix. One thread writes one element.

enum { CONSTANT, REFLECT, SYMMETRIC, EDGE, WRAP };

// The source index for j on an axis of extent n, or -1 for the constant.
__device__ long source_index(long j, long n, int mode)
{
    if (j >= 0 && j < n)
        return j;
    if (mode == CONSTANT)
        return -1;
    if (mode == EDGE || n == 1)
        return j < 0 ? 0 : n - 1;
    long period = mode == WRAP ? n : mode == REFLECT ? 2 * n - 2 : 2 * n;
    j = (j % period + period) % period;
    if (j < n)
        return j;
    return mode == REFLECT ? period - j : period - 1 - j;
}

extern "C" __global__ void pad(Element *output, const Element *source, Element constant, long rows,
                               long columns, long height, long width, long top, long left,
                               long mode)
{
    long i = blockIdx.x * (long)blockDim.x + threadIdx.x;
    if (i >= rows * columns)
        return;
    long row = source_index(i / columns - top, height, mode);
    long column = source_index(i % columns - left, width, mode);
    output[i] = row < 0 || column < 0 ? constant : source[row * width + column];
}

// Pads a dense matrix. One work-item writes one element.

enum { CONSTANT, REFLECT, SYMMETRIC, EDGE, WRAP };

// The source index for j on an axis of extent n, or -1 for the constant.
int source_index(int j, int n, int mode)
{
    if (j >= 0 && j < n)
        return j;
    if (mode == CONSTANT)
        return -1;
    if (mode == EDGE || n == 1)
        return j < 0 ? 0 : n - 1;
    int period = mode == WRAP ? n : mode == REFLECT ? 2 * n - 2 : 2 * n;
    j = (j % period + period) % period;
    if (j < n)
        return j;
    return mode == REFLECT ? period - j : period - 1 - j;
}

kernel void pad(global ELEMENT *output, global const ELEMENT *source, int height, int width,
                int top, int left, int mode, ELEMENT value)
{
    int x = get_global_id(0), y = get_global_id(1);
    int column = source_index(x - left, width, mode);
    int row = source_index(y - top, height, mode);
    output[y * get_global_size(0) + x] =
        row < 0 || column < 0 ? value : source[(long)row * width + column];
}

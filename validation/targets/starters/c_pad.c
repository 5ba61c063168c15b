// Pads a dense matrix whose elements have `size` bytes.

enum { CONSTANT, REFLECT, SYMMETRIC, EDGE, WRAP };

// The source index for j on an axis of extent n, or -1 for the constant.
static int64_t source_index(int64_t j, int64_t n, int mode)
{
    if (j >= 0 && j < n)
        return j;
    if (mode == CONSTANT)
        return -1;
    if (mode == EDGE || n == 1)
        return j < 0 ? 0 : n - 1;
    int64_t period = mode == WRAP ? n : mode == REFLECT ? 2 * n - 2 : 2 * n;
    j = (j % period + period) % period;
    if (j < n)
        return j;
    return mode == REFLECT ? period - j : period - 1 - j;
}

void pad(char *output, const char *source, const char *constant, int64_t size, int64_t rows,
         int64_t columns, int64_t height, int64_t width, int64_t top, int64_t left, int64_t mode)
{
    for (int64_t y = 0; y < rows; y++) {
        int64_t row = source_index(y - top, height, (int)mode);
        for (int64_t x = 0; x < columns; x++) {
            int64_t column = source_index(x - left, width, (int)mode);
            int is_constant = row < 0 || column < 0;
            const char *element = is_constant ? constant : source + (row * width + column) * size;
            memcpy(output + (y * columns + x) * size, element, (size_t)size);
        }
    }
}

// Transposes a dense matrix whose elements have `size` bytes, a tile at a time.

enum { TILE = 16 };

void transpose(char *output, const char *source, int64_t size, int64_t height, int64_t width)
{
    for (int64_t top = 0; top < height; top += TILE)
        for (int64_t left = 0; left < width; left += TILE)
            for (int64_t y = top; y < top + TILE && y < height; y++)
                for (int64_t x = left; x < left + TILE && x < width; x++)
                    memcpy(output + (x * height + y) * size, source + (y * width + x) * size,
                           (size_t)size);
}

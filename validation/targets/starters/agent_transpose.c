// Transposes a dense matrix whose elements have `size` bytes, a tile at a time.

#include "padcheck_agent.h"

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

static const char *run(const padcheck_case *c)
{
    const padcheck_tensor *source = &c->inputs[0], *output = &c->outputs[0];
    transpose(output->data, source->data, (int64_t)source->itemsize, source->shape[0],
              source->shape[1]);
    return NULL;
}

int main(void)
{
    return padcheck_serve(run);
}

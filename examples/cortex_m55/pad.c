// Pads an int8 matrix with a constant. Helium moves 16 bytes at a time, and predicates the tail.
#include <arm_mve.h>

#include "padcheck_agent.h"

static void fill(int8_t *output, int8_t value, int count)
{
    for (int done = 0; done < count; done += 16)
        vstrbq_p_s8(output + done, vdupq_n_s8(value), vctp8q(count - done));
}

static void copy(int8_t *output, const int8_t *source, int count)
{
    for (int done = 0; done < count; done += 16) {
        mve_pred16_t lanes = vctp8q(count - done);
        vstrbq_p_s8(output + done, vldrbq_z_s8(source + done, lanes), lanes);
    }
}

static const char *run(const padcheck_case *c)
{
    const padcheck_tensor *source = &c->inputs[0], *output = &c->outputs[0];
    const int64_t *padding = padcheck_integers(c, "padding"); // top, bottom, left, right
    int height = source->shape[0], width = source->shape[1], pitch = output->shape[1];
    int8_t *corner = (int8_t *)output->data + padding[0] * pitch + padding[2];
    fill(output->data, *(const int8_t *)padcheck_bytes(c, "constant"), output->size);
    for (int row = 0; row < height; row++)
        copy(corner + row * pitch, (const int8_t *)source->data + row * width, width);
    return NULL;
}

#include "board.c"

// Rings for a CPU: a work-item fills the ring's part of `batch` rows of one plane.

#include "copy_run.cl"

typedef struct { long batch; Divider blocks; Ring ring; Walk planes; } Plan;

// A row's ends are a cache miss each, which the processor does not see coming.
#define ROWS_AHEAD 12
#define SLIM_LANES (8 / SIZE)

// In 8-byte steps where it can. The last step overlaps the one before, so there is no tail.
__attribute__((always_inline))
static void fill(global ELEMENT *to, long stride, long count, ELEMENT value)
{
    if (stride == 1 && count >= SLIM_LANES) {
        ulong bits = value * (ULONG_MAX / (ELEMENT)-1);
#pragma unroll 1
        for (long x = 0; x < count - SLIM_LANES; x += SLIM_LANES)
            ((global Slim *)(to + x))->bits = bits;
        ((global Slim *)(to + count))[-1].bits = bits;
    } else {
#pragma unroll 1
        for (long x = 0; x < count; x++)
            to[x * stride] = value;
    }
}

kernel void ring_rows(global ELEMENT *tensor, Plan plan)
{
    Ring ring = plan.ring;
    uint plane = divide(get_global_id(0), plan.blocks);
    long first = (get_global_id(0) - plane * plan.blocks.by) * plan.batch;
    long last = min(first + plan.batch, ring.height);
    long right = ring.left + ring.columns, step = ring.x_stride;
    bool replicates = plan.planes.mode == EDGE;
    ELEMENT value = plan.planes.value;
    Place place = locate(&plan.planes, plane);

    for (long y = first; y < last; y++) {
        global ELEMENT *row = tensor + place.out + y * ring.y_stride;
        PREFETCH(row + ROWS_AHEAD * ring.y_stride);
        PREFETCH(row + ROWS_AHEAD * ring.y_stride + right * step);
        long nearest = min(max(y - ring.top, 0L), ring.rows - 1);
        global const ELEMENT *valid = tensor + place.source + nearest * ring.y_stride;
        fill(row, step, ring.left, replicates ? valid[0] : value);
        if (y < ring.top || y >= ring.top + ring.rows) {
            global ELEMENT *middle = row + ring.left * step;
            if (!replicates)
                fill(middle, step, ring.columns, value);
            else if (step == 1)
                copy_run(middle, valid, ring.columns, false);
            else
                copy_strided(middle, step, valid, step, ring.columns);
        }
        fill(row + right * step, step, ring.width - right,
             replicates ? valid[(ring.columns - 1) * step] : value);
    }
}

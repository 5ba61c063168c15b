// Rings for a CPU: a work-item fills the ring's part of `batch` rows of one plane.

typedef struct { long batch; Divider blocks; Ring ring; Walk planes; } Plan;

// A row's ends are a cache miss each, which the processor does not see coming.
#define ROWS_AHEAD 16

static void fill(global ELEMENT *row, long stride, long start, long stop, ELEMENT value)
{
#pragma unroll 1
    for (long x = start; x < stop; x++)
        row[x * stride] = value;
}

static void fill_middle(global ELEMENT *restrict to, global const ELEMENT *restrict from, long stride,
                        long count, bool replicates, ELEMENT value)
{
    for (long x = 0; x < count; x++)
        to[x * stride] = replicates ? from[x * stride] : value;
}

kernel void ring_rows(global ELEMENT *tensor, Plan plan)
{
    Ring ring = plan.ring;
    uint plane = divide(get_global_id(0), plan.blocks);
    long first = (get_global_id(0) - plane * plan.blocks.by) * plan.batch;
    long last = min(first + plan.batch, ring.height);
    long right = ring.left + ring.columns;
    bool replicates = plan.planes.mode == EDGE;
    ELEMENT value = plan.planes.value;
    Place place = locate(&plan.planes, plane);

    for (long y = first; y < last; y++) {
        global ELEMENT *row = tensor + place.out + y * ring.y_stride;
        PREFETCH(row + ROWS_AHEAD * ring.y_stride);
        PREFETCH(row + ROWS_AHEAD * ring.y_stride + right * ring.x_stride);
        long nearest = min(max(y - ring.top, 0L), ring.rows - 1);
        global const ELEMENT *valid = tensor + place.source + nearest * ring.y_stride;
        fill(row, ring.x_stride, 0, ring.left, replicates ? valid[0] : value);
        if (y < ring.top || y >= ring.top + ring.rows) {
            global ELEMENT *middle = row + ring.left * ring.x_stride;
            // With a constant stride, these are vector loops.
            if (ring.x_stride == 1)
                fill_middle(middle, valid, 1, ring.columns, replicates, value);
            else
                fill_middle(middle, valid, ring.x_stride, ring.columns, replicates, value);
        }
        fill(row, ring.x_stride, right, ring.width,
             replicates ? valid[(ring.columns - 1) * ring.x_stride] : value);
    }
}

// Rings for a CPU: a work-item fills the sides of `batch` valid rows in each of `stack` planes.
// The one with the first row also fills the rows above, and the one with the last those below.

#include "copy_run.cl"

typedef struct { long batch, stack, plane_count; Divider blocks; Ring ring; Walk planes; } Plan;

// A row's ends are a cache miss each. The processor sees that coming only where rows are close.
#define MOST_FORESEEN_BYTES 128
#define ROWS_AHEAD 32
#define SLIM_LANES (8 / SIZE)

#define AT_BOTH_ENDS(Type) {                                                   \
    typedef PACKED(Type) Part;                                                 \
    ((global Part *)to)->bits = ((global Part *)(to + count))[-1].bits = bits; \
}

// `count` elements that are `step` apart, in the widest stores that fit.
__attribute__((always_inline))
static void fill(global ELEMENT *to, long step, long count, ELEMENT value)
{
    ulong bits = value * (ULONG_MAX / (ELEMENT)-1);
    long run_bytes = step == 1 ? count * SIZE : 0;
    if (count == 1) {
        *to = value;
    } else if (run_bytes >= 8) {
        AT_BOTH_ENDS(ulong)
#pragma unroll 1
        for (long x = SLIM_LANES; x < count - SLIM_LANES; x += SLIM_LANES)
            ((global Slim *)(to + x))->bits = bits;
    } else if (run_bytes >= 4) {
        AT_BOTH_ENDS(uint)
    } else if (run_bytes >= 2) {
        AT_BOTH_ENDS(ushort)
    } else {
#pragma unroll 1
        for (long x = 0; x < count; x++)
            to[x * step] = value;
    }
}

// Both sides in one pass, since the end of a row shares its cache line with the start of the next.
static void fill_sides(global ELEMENT *row, const Ring *ring, long rows, bool replicates, ELEMENT value)
{
    long pitch = ring->y_stride, step = ring->x_stride;
    long left = ring->left, right = ring->width - left - ring->columns;
    global ELEMENT *first = row + left * step, *last = first + (ring->columns - 1) * step;
#pragma unroll 1
    for (long y = 0; y < rows; y++, first += pitch, last += pitch) {
        if (abs(pitch) * SIZE > MOST_FORESEEN_BYTES) {
            PREFETCH(first + ROWS_AHEAD * pitch);
            PREFETCH(last + ROWS_AHEAD * pitch);
        }
        if (left)
            fill(first - left * step, step, left, replicates ? *first : value);
        if (right)
            fill(last + step, step, right, replicates ? *last : value);
    }
}

// The `rows` whole rows from `to` on: with the constant, or as copies of the `nearest` valid one.
static void fill_across(global ELEMENT *to, const Ring *ring, long rows, bool replicates,
                        global const ELEMENT *nearest, ELEMENT value)
{
#pragma unroll 1
    for (long y = 0; y < rows; y++, to += ring->y_stride) {
        if (!replicates)
            fill(to, ring->x_stride, ring->width, value);
        else if (ring->x_stride == 1)
            copy_run(to, nearest, ring->width, false);
        else
            copy_strided(to, ring->x_stride, nearest, ring->x_stride, ring->width);
    }
}

kernel void ring_rows(global ELEMENT *tensor, Plan plan)
{
    Ring ring = plan.ring;
    uint stack = divide(get_global_id(0), plan.blocks);
    long first = (get_global_id(0) - stack * plan.blocks.by) * plan.batch;
    long rows = min(plan.batch, ring.rows - first);
    bool replicates = plan.planes.mode == EDGE;
    ELEMENT value = plan.planes.value;

    uint stop = min((stack + 1) * plan.stack, plan.plane_count);
#pragma unroll 1
    for (uint number = stack * plan.stack; number < stop; number++) {
        global ELEMENT *plane = tensor + locate(&plan.planes, number).out;
        global ELEMENT *row = plane + (ring.top + first) * ring.y_stride;
        global ELEMENT *after = row + rows * ring.y_stride;
        fill_sides(row, &ring, rows, replicates, value);
        if (first == 0)
            fill_across(plane, &ring, ring.top, replicates, row, value);
        if (first + rows == ring.rows)
            fill_across(after, &ring, ring.height - ring.top - ring.rows, replicates, after - ring.y_stride, value);
    }
}

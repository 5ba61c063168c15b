// Rings for a CPU: a work-item fills the sides of `batch` valid rows in each of `stack` planes.
// The one with the first row also fills the rows above, and the one with the last those below.

#include "copy_run.cl"

typedef struct { long batch, stack, plane_count; Divider blocks; Ring ring; Walk planes; } Plan;

// A row's ends are a cache miss each, which the processor does not see coming.
#define ROWS_AHEAD 16
#define SLIM_LANES (8 / SIZE)

#define EACH_ROW(STORES)                                                      \
    _Pragma("unroll 1") for (long y = 0; y < rows; y++, to += pitch) {        \
        PREFETCH(to + ROWS_AHEAD * pitch);                                    \
        ulong bits = (replicates ? to[edge] : value) * (ULONG_MAX / (ELEMENT)-1); \
        STORES                                                                \
    }
#define AT_BOTH_ENDS(Type) {                                                   \
    typedef PACKED(Type) Part;                                                 \
    ((global Part *)to)->bits = ((global Part *)(to + count))[-1].bits = bits; \
}
#define IN_BETWEEN                                                                         \
    _Pragma("unroll 1") for (long x = SLIM_LANES; x < count - SLIM_LANES; x += SLIM_LANES) \
        ((global Slim *)(to + x))->bits = bits;
#define BY_THE_ELEMENT _Pragma("unroll 1") for (long x = 0; x < count; x++) to[x * step] = bits;

// `count` elements in each of `rows` rows, in the widest stores that fit. A row that `replicates`
// takes its value from `edge` elements on.
__attribute__((always_inline))
static void fill(global ELEMENT *to, const Ring *ring, long rows, long count, bool replicates,
                 long edge, ELEMENT value)
{
    long pitch = ring->y_stride, step = ring->x_stride, run_bytes = step == 1 ? count * SIZE : 0;
    if (run_bytes >= 8) EACH_ROW(AT_BOTH_ENDS(ulong) IN_BETWEEN)
    else if (run_bytes >= 4) EACH_ROW(AT_BOTH_ENDS(uint))
    else if (run_bytes >= 2) EACH_ROW(AT_BOTH_ENDS(ushort))
    else if (run_bytes) EACH_ROW(*to = bits;)
    else if (count) EACH_ROW(BY_THE_ELEMENT)
}

// The `rows` whole rows from `to` on: with the constant, or as copies of the `nearest` valid one.
static void fill_across(global ELEMENT *to, const Ring *ring, long rows, bool replicates,
                        global const ELEMENT *nearest, ELEMENT value)
{
    if (!replicates) {
        fill(to, ring, rows, ring->width, false, 0, value);
        return;
    }
#pragma unroll 1
    for (long y = 0; y < rows; y++, to += ring->y_stride) {
        if (ring->x_stride == 1)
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
    long rows = min(plan.batch, ring.rows - first), right = ring.left + ring.columns;
    bool replicates = plan.planes.mode == EDGE;
    ELEMENT value = plan.planes.value;

    uint stop = min((stack + 1) * plan.stack, plan.plane_count);
#pragma unroll 1
    for (uint number = stack * plan.stack; number < stop; number++) {
        global ELEMENT *plane = tensor + locate(&plan.planes, number).out;
        global ELEMENT *row = plane + (ring.top + first) * ring.y_stride;
        global ELEMENT *after = row + rows * ring.y_stride;
        fill(row, &ring, rows, ring.left, replicates, ring.left * ring.x_stride, value);
        fill(row + right * ring.x_stride, &ring, rows, ring.width - right, replicates, -ring.x_stride, value);
        if (first == 0)
            fill_across(plane, &ring, ring.top, replicates, row, value);
        if (first + rows == ring.rows)
            fill_across(after, &ring, ring.height - ring.top - ring.rows, replicates, after - ring.y_stride, value);
    }
}

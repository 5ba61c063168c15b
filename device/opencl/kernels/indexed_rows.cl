// Gather and scatter for a CPU: a work-item moves one span of each of `batch` rows.

#include "index_walk.cl"
#include "copy_run.cl"

typedef struct {
    long rows, batch, span;
    Divider spans;
    long width;
    Addresses strides;
    IndexWalk walk;
} Plan;

// Chosen rows lie anywhere, so the start of each is fetched this many rows early.
#define ROWS_AHEAD 8
#define BYTES_AHEAD 512

kernel void indexed_rows(global ELEMENT *restrict out, global const ELEMENT *restrict source,
                         global const int *restrict indices, Plan plan)
{
    uint block = divide(get_global_id(0), plan.spans);
    int left = (get_global_id(0) - block * plan.spans.by) * plan.span;
    int count = min(plan.span, plan.width - left);
    bool is_run = plan.strides.index == 0 && plan.strides.picked == 1 && plan.strides.table == 1;

    int last = min((block + 1) * plan.batch, plan.rows);
    for (int y = block * plan.batch; y < last; y++) {
        Addresses at = advanced(addresses_of(&plan.walk, y, MAX_RANK, 0), plan.strides, left);
        Place place = place_of(&plan.walk, indices, at);
        if (is_run && y + ROWS_AHEAD < last) {
            Place later = place_of(&plan.walk, indices, addresses_of(&plan.walk, y + ROWS_AHEAD, MAX_RANK, 0));
            global const ELEMENT *row = plan.walk.scatters ? out + later.out : source + later.source;
#pragma unroll 1
            for (int b = 0; b < min(count * SIZE + CACHE_LINE / 2, BYTES_AHEAD); b += CACHE_LINE)
                PREFETCH((global const uchar *)row + b);
        }
        if (is_run && place.inside) {
            copy_run(out + place.out, source + place.source, count);
            continue;
        }
#pragma unroll 1
        for (int x = 0; x < count; x++) {
            place = place_of(&plan.walk, indices, advanced(at, plan.strides, x));
            if (place.inside)
                out[place.out] = source[place.source];
            else if (!plan.walk.scatters)
                out[place.out] = 0;
        }
    }
}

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

kernel void indexed_rows(global ELEMENT *restrict out, global const ELEMENT *restrict source,
                         global const int *restrict indices, Plan plan)
{
    uint block = divide(get_global_id(0), plan.spans);
    int left = (get_global_id(0) - block * plan.spans.by) * plan.span;
    int count = min(plan.span, plan.width - left);
    bool has_one_index = plan.strides.index == 0, is_dense = plan.strides.picked == 1 && plan.strides.table == 1;

    int last = min((block + 1) * plan.batch, plan.rows);
    for (int y = block * plan.batch; y < last; y++) {
        Addresses at = advanced(addresses_of(&plan.walk, y, MAX_RANK, 0), plan.strides, left);
        Place place = place_of(&plan.walk, indices, at);
        if (has_one_index && is_dense && place.inside) {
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

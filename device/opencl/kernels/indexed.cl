// Gather and scatter for any strides. A work-item moves BATCH elements, which lie `steps` apart on
// axis number `axis`. The walk has only the first `steps` of that axis's `extent`.

#include "index_walk.cl"

typedef struct { long count, axis, extent, steps; Addresses strides; IndexWalk walk; } Plan;

kernel void indexed(global ELEMENT *restrict out, global const ELEMENT *restrict source,
                    global const int *restrict indices, Plan plan)
{
    uint number = get_global_id(0), position = 0;
    if (number >= (uint)plan.count)
        return;
    Addresses at = addresses_of(&plan.walk, number, plan.axis, &position);
    int left = (int)plan.extent - position;

    Place places[BATCH];
    ELEMENT loaded[BATCH];
    UNROLLED
    for (int b = 0; b < BATCH; b++)
        if (b * (int)plan.steps < left)
            places[b] = place_of(&plan.walk, indices, advanced(at, plan.strides, b));
    UNROLLED
    for (int b = 0; b < BATCH; b++)
        if (b * (int)plan.steps < left)
            loaded[b] = places[b].inside ? source[places[b].source] : 0;
    UNROLLED
    for (int b = 0; b < BATCH; b++)
        if (b * (int)plan.steps < left && (places[b].inside || !plan.walk.scatters))
            out[places[b].out] = loaded[b];
}

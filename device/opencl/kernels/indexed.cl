// Gather and scatter by the element, for any strides.

#include "batch.cl"
#include "gaps.cl"
#include "index_walk.cl"

// `strides` lie between the elements of a batch.
typedef struct { long count; Batch batch; Addresses strides; Gaps gaps; IndexWalk walk; } Plan;

kernel void indexed(global ELEMENT *restrict out, global const ELEMENT *restrict source,
                    global const int *restrict indices, Plan plan)
{
    uint number = get_global_id(0);
    if (number >= (uint)plan.count)
        return;
    Addresses at = addresses_of(&plan.walk, number);
    int left = left_for(plan.batch, number);

    Place places[BATCH];
    if (plan.strides.index) {
        EACH_OF(plan.batch, left) places[b] = place_of(&plan.walk, indices, advanced(at, plan.strides, b));
    } else {
        Place first = place_of(&plan.walk, indices, at);
        Place step = sides_of(&plan.walk, plan.strides.picked, plan.strides.table, 1);
        EACH_OF(plan.batch, left)
            places[b] = (Place){first.out + b * step.out, first.source + b * step.source, first.inside};
    }
    ELEMENT loaded[BATCH];
    EACH_OF(plan.batch, left) loaded[b] = places[b].inside ? source[places[b].source] : 0;
    if (plan.gaps.fetches) {
        Ends ends = ends_of(plan.gaps, number);
        EACH_OF(plan.batch, left) fetch_ends(out + places[b].out, ends);
    }
    EACH_OF(plan.batch, left) {
        if (places[b].inside || !plan.walk.scatters)
            out[places[b].out] = loaded[b];
    }
}

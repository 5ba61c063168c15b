// The general kernel, by the element and for any strides.

#include "batch.cl"
#include "gaps.cl"

// `out_step` and `step` lie between the elements of a batch.
typedef struct { long count; Batch batch; long out_step, step; Gaps gaps; Walk walk; } Plan;

kernel void elements(global ELEMENT *out, global const ELEMENT *source, TABLE_PARAMETER Plan plan)
{
    uint index = get_global_id(0);
    if (index >= plan.count)
        return;
    Place place = locate(&plan.walk, index);
    int left = left_for(plan.batch, index);

    ELEMENT loaded[BATCH];
    EACH_OF(plan.batch, left) {
        loaded[b] = plan.walk.value;
        if (place.inside)
            loaded[b] = CONVERT(source[place.source + b * plan.step]);
    }
    if (plan.gaps.fetches) {
        Ends ends = ends_of(plan.gaps, index);
        EACH_OF(plan.batch, left) fetch_ends(out + place.out + b * plan.out_step, ends);
    }
    EACH_OF(plan.batch, left) out[place.out + b * plan.out_step] = loaded[b];
}

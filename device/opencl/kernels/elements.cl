// The general kernel: one work-item for each element, for any strides.

typedef struct { long count; Walk walk; } Plan;

kernel void elements(global ELEMENT *out, global const ELEMENT *source, TABLE_PARAMETER Plan plan)
{
    uint index = get_global_id(0);
    if (index >= plan.count)
        return;
    Place place = locate(&plan.walk, index);
    out[place.out] = place.inside ? CONVERT(source[place.source]) : (ELEMENT)plan.walk.value;
}

// Rings for a GPU. A work-item writes one ring element in a batch of planes. They are numbered in
// memory order, so that the right side of one row and the left side of the next are written together.

#include "batch.cl"
#include "gaps.cl"

typedef struct {
    long count;
    Batch batch;
    long step, fetches;
    Divider each, width, beside;
    Ring ring;
    Walk planes;
} Plan;

kernel void ring_elements(global ELEMENT *tensor, Plan plan)
{
    uint index = get_global_id(0);
    if (index >= (uint)plan.count)
        return;
    uint plane = divide(index, plan.each);
    int k = index - plane * (uint)plan.each.by;
    int top = plan.ring.top, rows = plan.ring.rows, width = plan.ring.width;
    int left = plan.ring.left, columns = plan.ring.columns;

    Ends ends = {false, false};
    int y, x, middle = k - top * width;
    if (middle >= 0 && middle < rows * (width - columns)) {
        y = divide(middle, plan.beside);
        x = middle - y * (width - columns);
        y += top;
        ends = (Ends){x == left, x + 1 == left};
        x += x < left ? 0 : columns;
    } else {
        k += middle < 0 ? 0 : rows * columns;
        y = divide(k, plan.width);
        x = k - y * width;
    }

    Place place = locate(&plan.planes, plane);
    global ELEMENT *to = tensor + place.out + y * plan.ring.y_stride + x * plan.ring.x_stride;
    int rest = left_for(plan.batch, plane);
    if ((int)plan.planes.mode == CONSTANT) {
        if (plan.fetches)
            EACH_OF(plan.batch, rest) fetch_ends(to + b * plan.step, ends);
        EACH_OF(plan.batch, rest) to[b * plan.step] = plan.planes.value;
        return;
    }
    y = clamp(y - top, 0, rows - 1);
    x = clamp(x - left, 0, columns - 1);
    global const ELEMENT *from = tensor + place.source + y * plan.ring.y_stride + x * plan.ring.x_stride;
    ELEMENT loaded[BATCH];
    EACH_OF(plan.batch, rest) loaded[b] = from[b * plan.step];
    EACH_OF(plan.batch, rest) to[b * plan.step] = loaded[b];
}

// Rings for a GPU: one work-item for each ring element, numbered in memory order, so that the
// right side of one row and the left side of the next are written together.

typedef struct { long count; Divider each, width, beside; Ring ring; Walk planes; } Plan;

kernel void ring_elements(global ELEMENT *tensor, Plan plan)
{
    uint index = get_global_id(0);
    if (index >= (uint)plan.count)
        return;
    uint plane = divide(index, plan.each);
    int k = index - plane * (uint)plan.each.by;
    int top = plan.ring.top, rows = plan.ring.rows, width = plan.ring.width;
    int left = plan.ring.left, columns = plan.ring.columns;

    int y, x, middle = k - top * width;
    if (middle >= 0 && middle < rows * (width - columns)) {
        y = divide(middle, plan.beside);
        x = middle - y * (width - columns);
        y += top;
        x += x < left ? 0 : columns;
    } else {
        k += middle < 0 ? 0 : rows * columns;
        y = divide(k, plan.width);
        x = k - y * width;
    }

    Place place = locate(&plan.planes, plane);
    ELEMENT element = plan.planes.value;
    if ((int)plan.planes.mode == EDGE)
        element = tensor[place.source + clamp(y - top, 0, rows - 1) * plan.ring.y_stride
                         + clamp(x - left, 0, columns - 1) * plan.ring.x_stride];
    tensor[place.out + y * plan.ring.y_stride + x * plan.ring.x_stride] = element;
}

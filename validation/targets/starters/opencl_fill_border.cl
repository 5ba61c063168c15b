// Fills the ring around the valid region of each plane. One work-item writes one element.

kernel void fill_border(global ELEMENT *tensor, long offset, long plane_stride, long row_stride,
                        int height, int width, int top, int left, int replicate, ELEMENT value)
{
    int x = (int)get_global_id(0) - left, y = (int)get_global_id(1) - top;
    if (x >= 0 && x < width && y >= 0 && y < height)
        return;
    global ELEMENT *valid = tensor + offset + get_global_id(2) * plane_stride;
    if (replicate)
        value = valid[clamp(y, 0, height - 1) * row_stride + clamp(x, 0, width - 1)];
    valid[y * row_stride + x] = value;
}

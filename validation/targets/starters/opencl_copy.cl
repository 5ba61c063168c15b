// Copies one view of a matrix to another. One work-item writes one element.

kernel void copy(global ELEMENT *output, long out_offset, long out_y_stride, long out_x_stride,
                 global const ELEMENT *source, long offset, long y_stride, long x_stride)
{
    long x = get_global_id(0), y = get_global_id(1);
    output[out_offset + y * out_y_stride + x * out_x_stride] =
        source[offset + y * y_stride + x * x_stride];
}

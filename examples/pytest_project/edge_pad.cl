// Pads a pitched 8-bit image by repeating its edge. One work-item writes one pixel.

kernel void edge_pad(global uchar *output, int out_offset, int out_pitch, global const uchar *image,
                     int offset, int pitch, int height, int width, int top, int left)
{
    int x = get_global_id(0), y = get_global_id(1);
    int row = clamp(y - top, 0, height - 1), column = clamp(x - left, 0, width - 1);
    output[out_offset + y * out_pitch + x] = image[offset + row * pitch + column];
}

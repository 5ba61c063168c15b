// Pads the height and the width of an NHWC tensor that is held in an image. Pixel
// (block * width + x, batch * height + y) has the four channels of one block.

constant sampler_t NEAREST = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;

// One work-item writes one pixel. The global size may be rounded up.
kernel void pad_image(write_only image2d_t output, read_only image2d_t source, int channels,
                      int height, int width, int new_height, int new_width, int top, int left,
                      float value)
{
    int2 pixel = (int2)(get_global_id(0), get_global_id(1));
    if (pixel.x >= get_image_width(output) || pixel.y >= get_image_height(output))
        return;
    int block = pixel.x / new_width, x = pixel.x % new_width - left;
    int batch = pixel.y / new_height, y = pixel.y % new_height - top;
    float4 lanes = value;
    if (x >= 0 && x < width && y >= 0 && y < height)
        lanes = read_imagef(source, NEAREST, (int2)(block * width + x, batch * height + y));
    int4 is_channel = 4 * block + (int4)(0, 1, 2, 3) < channels;
    write_imagef(output, pixel, select((float4)0, lanes, is_channel));
}

// Pixel (block * width + x, batch * height + y) of an image has the four channels of one block.

constant sampler_t NEAREST = CLK_NORMALIZED_COORDS_FALSE | CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST;

kernel void {{ kernel }}_image(write_only image2d_t output, read_only image2d_t source)
{
    // Your {{ op }} kernel. There is one work-item for each pixel of the output.
}

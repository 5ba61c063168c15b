// Transposes a dense matrix. One work-item writes one element.

kernel void transpose(global ELEMENT *output, global const ELEMENT *source, long height, long width)
{
    long y = get_global_id(0), x = get_global_id(1);
    output[x * height + y] = source[y * width + x];
}

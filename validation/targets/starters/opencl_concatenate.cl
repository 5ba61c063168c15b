// Puts one dense input into the output. Both are seen as matrices: a row for each index of the
// axes before the concatenation axis. One work-item writes one element.

kernel void concatenate(global ELEMENT *output, global const ELEMENT *source, long out_width,
                        long first_column)
{
    long x = get_global_id(0), y = get_global_id(1);
    output[y * out_width + first_column + x] = source[y * get_global_size(0) + x];
}

// A plain gather for all four operators, with faults that `fault` switches on one at a time.
// The host defines a number for each name in IS(...).

#define IS(name) (fault == name)
#define SIZE ((long)sizeof(ELEMENT))

enum { CONSTANT, REFLECT, SYMMETRIC, EDGE, WRAP };

typedef struct { long extent, out_stride, size, stride, before; } Axis;
typedef struct { long rank, mode, out_offset, offset, ring_only, source_bytes; Axis axes[8]; } Geometry;

// -1 is the constant.
static long fold(long j, long n, long mode, int fault)
{
    if (j >= 0 && j < n)
        return j;
    if (mode == CONSTANT || (IS(reflect_of_one_is_constant) && mode == REFLECT && n == 1))
        return -1;
    if (mode == EDGE || n == 1)
        return j < 0 ? 0 : n - 1;
    long period = mode == WRAP ? n : mode == REFLECT ? 2 * n - 2 : 2 * n;
    if (IS(reflect_folds_once) && mode == REFLECT)
        j = min(max(j, 1 - n), period);
    if (IS(wrap_folds_once) && mode == WRAP)
        j = min(max(j, -n), 2 * n - 1);
    j = (j % period + period) % period;
    return j < n ? j : period - j - (mode == SYMMETRIC);
}

static ELEMENT spoilt(ELEMENT element, int is_float, int fault)
{
    uint size = element & 0x7fffffff;
    if (IS(signalling_nan_made_quiet) && is_float && SIZE == 4 && size > 0x7f800000)
        return element | 0x400000;
    if (IS(subnormals_flushed) && is_float && SIZE == 4 && size < 0x800000)
        return element ^ size;
    if (IS(one_16_bit_pattern_is_a_marker) && SIZE == 2 && size == 0xbeef)
        return 0;
    return element;
}

kernel void gather(global ELEMENT *out, global ELEMENT *source, global const ELEMENT *table,
                   global const Geometry *g, ELEMENT value, int is_float, int fault)
{
    long count = get_global_size(0), index = get_global_id(0);
    if (IS(runs_backwards))
        index = count - 1 - index;
    long to = g->out_offset, from = g->offset, rest = index, x = 0;
    int is_constant = 0, borders = 0;
    for (int a = g->rank - 1; a >= 0; a--) {
        Axis axis = g->axes[a];
        int depth = g->rank - 1 - a;
        long outer = rest / axis.extent, i = rest - outer * axis.extent, j = i - axis.before;
        long mode = g->mode;
        if (IS(symmetric_wrong_on_sixth_axis) && depth == 5 && mode == SYMMETRIC)
            mode = REFLECT;
        if (IS(at_most_65535_rows) && depth == 1 && i >= 65535)
            return;
        borders += j < 0 || j >= axis.size;
        long folded = fold(j, axis.size, mode, fault);
        if (IS(corners_read_the_ring) && depth == 1 && folded != j && borders == 2)
            from += (x - g->axes[a + 1].before - fold(x - g->axes[a + 1].before, g->axes[a + 1].size, EDGE, 0))
                    * g->axes[a + 1].stride * (mode == EDGE);
        if (IS(one_wide_interior_mishandled) && depth == 0 && axis.size == 1 && j > 0)
            folded = -1;
        is_constant |= folded < 0;
        to += i * axis.out_stride;
        from += folded * axis.stride;
        x = depth == 0 ? i : x;
        rest = outer;
    }
    if ((g->ring_only && borders == 0) || (IS(corners_left_out) && borders == 2))
        return;

    long width = g->axes[g->rank - 1].extent;
    if ((IS(tail_of_15_dropped) && width % 16 == 15 && x == width - 1)
        || (IS(tail_of_63_dropped) && width % 64 == 63 && x == width - 1)
        || (IS(last_work_group_dropped) && count > 1024 && index >= count / 64 * 64))
        return;
    if (IS(index_has_16_bits) && from > 0)
        from = (ushort)from;
    if (IS(index_passes_through_float))
        from = min((long)(float)from, g->source_bytes / SIZE - 1);

    ELEMENT element = is_constant ? value : spoilt(source[from], is_float, fault);
    if (!is_constant && table)
        element = table[element];
    if (IS(zeros_not_written) && is_constant && element == 0)
        return;
    if (IS(writes_rubbish_first))
        ((volatile global ELEMENT *)out)[to] = ~element;
    out[to] = element;

    // What follows leaves every element of the output right.
    volatile global uchar *bytes = (volatile global uchar *)source;
    volatile uchar sink;
    if (index == 0 && g->source_bytes) {
        if (IS(reads_a_byte_past_the_end) || IS(reads_past_the_halo))
            sink = bytes[g->source_bytes];
        if (IS(reads_a_byte_before_the_start))
            sink = bytes[-1];
        if (IS(reads_a_whole_last_word))
            sink = ((volatile global uint *)source)[(g->source_bytes - 1) / 4];
        if (IS(reads_its_last_element_twice))
            sink = bytes[g->source_bytes - 1];
        if (IS(misaligned_vector_load) && (from + 16) * SIZE <= g->source_bytes)
            sink = ((volatile global uint4 *)(source + from))->x;
        if (IS(source_used_as_scratch) && count == 1)
            source[from] = ~element;
        if (IS(writes_before_the_start) && g->axes[g->rank - 1].before == 7)
            out[to - 1] = element;
        if (IS(wild_write) && width == 13)
            out[1L << 58] = element;
        while (IS(never_ends_at_width_17) && width == 17)
            sink = bytes[0];
    }
    if (IS(writes_past_the_end) && index == count - 1 && width % 4 == 3)
        out[to + 1] = element;
}

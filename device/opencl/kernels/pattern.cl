// Short rows from a table. The output repeats with a period; a work-item takes four neighbouring
// elements of it, and writes them in each of REPEAT periods.

typedef struct {
    long count;
    Divider words;
    long periods, out_offset, value, sources;
    Line lines[MOST_SOURCES];
} Plan;

typedef VECTOR(ELEMENT, 4) Word;

kernel void pattern(global ELEMENT *restrict out, SOURCE_PARAMETERS, global const int4 *table,
                    Plan plan)
{
    uint index = get_global_id(0);
    if (index >= (uint)plan.count)
        return;
    int words = plan.words.by;
    uint block = divide(index, plan.words);
    int word = index - block * words;
    int first = block * REPEAT;
    int left = (int)plan.periods - first;

    int4 four = table[word];
    int entries[] = {four.x, four.y, four.z, four.w};
    ELEMENT loaded[REPEAT][4];
#pragma unroll
    for (int lane = 0; lane < 4; lane++) {
        // An entry is 16 * address + the source's number, which is 15 for the constant.
        int number = entries[lane] & 15;
        global const ELEMENT *from = source0 + plan.lines[0].offset;
        int pitch = plan.lines[0].pitch;
#pragma unroll
        for (int s = 1; s < MOST_SOURCES; s++) {
            if (s >= (int)plan.sources)
                break;
            if (s == number) {
                from = SOURCE(s) + plan.lines[s].offset;
                pitch = plan.lines[s].pitch;
            }
        }
        from += (long)first * pitch + (entries[lane] >> 4);
#pragma unroll
        for (int r = 0; r < REPEAT; r++)
            loaded[r][lane] = number < MOST_SOURCES && r < left ? from[r * pitch] : (ELEMENT)plan.value;
    }

    global ELEMENT *to = out + plan.out_offset + 4 * (first * words + word);
    // A buffer over host memory may start on any element. vstore4 allows that, but may be slower.
    bool is_aligned = (uintptr_t)to % sizeof(Word) == 0;
#pragma unroll
    for (int r = 0; r < REPEAT; r++) {
        Word elements = (Word)(loaded[r][0], loaded[r][1], loaded[r][2], loaded[r][3]);
        if (r < left && is_aligned)
            ((global Word *)to)[r * words] = elements;
        else if (r < left)
            vstore4(elements, r * words, to);
    }
}

// The output is a line of cells, such as planes or rows, which all gather by one table. A work-item
// looks up one word of a period of cells, and writes it in a block of periods.

#define NOWHERE INT_MIN
#define PART 4
#define LANES (PARTS * PART / SIZE)

// The last period has only `last_words`. In the source, cells are `stride` apart and periods `pitch`.
typedef struct {
    long count;
    Divider words, cell;
    long periods, last_words, in_block, out_offset, offset, stride, pitch, source_end, value;
} Plan;

typedef VECTOR(uint, PARTS) Whole;
typedef union { Whole whole; uint parts[PARTS]; ELEMENT lanes[LANES]; } Word;

#define EACH_PERIOD EACH(b, BATCH) if (b < left)

static Word by_lane(global const ELEMENT *restrict from, const int *at)
{
    Word word;
    EACH(lane, LANES) word.lanes[lane] = from[at[lane]];
    return word;
}

// Elements that lie side by side are cut from aligned loads, which reach up to a PART beyond them.
static Word in_one_run(global const ELEMENT *restrict run, uint skew)
{
    global const uint *from = (global const uint *)((global const uchar *)run - skew);
    Word word;
    EACH(part, PARTS) word.parts[part] = shifted(from[part], from[part + 1], skew);
    return word;
}

kernel void pattern(global ELEMENT *restrict out, global const ELEMENT *restrict source,
                    global const int *restrict table, Plan plan)
{
    uint index = get_global_id(0);
    if (index >= (uint)plan.count)
        return;
    int words = plan.words.by, pitch = plan.pitch;
    int number = remainder_of(index, plan.words), first = divide(index, plan.words) * (int)plan.in_block;
    int left = min((int)plan.periods - (number >= (int)plan.last_words) - first, (int)plan.in_block);

    // A lane of the constant reads the first element of its cell, which the mask then drops.
    int at[LANES], run = NOWHERE;
    bool is_run = SIZE < PART;
    Word mask, fill;
    EACH(lane, LANES) {
        uint element = number * LANES + lane;
        int entry = table[remainder_of(element, plan.cell)];
        bool has_source = entry != NOWHERE;
        at[lane] = (has_source ? entry : 0) + (int)divide(element, plan.cell) * (int)plan.stride;
        mask.lanes[lane] = has_source ? -1 : 0;
        fill.lanes[lane] = has_source ? 0 : plan.value;
        is_run &= !has_source | (run == NOWHERE) | (run == at[lane] - lane);
        run = has_source ? at[lane] - lane : run;
    }
    run = run == NOWHERE ? at[0] : run;

    long start = plan.offset + (long)first * pitch;
    long last = start + (left - 1) * pitch;
    is_run &= (start + run >= PART / SIZE) & (last + run + LANES + PART / SIZE <= plan.source_end);
    global const ELEMENT *from = source + start;
    uint skew = (uint)(uintptr_t)(from + run) % PART;
    global ELEMENT *to = out + plan.out_offset + (first * words + number) * LANES;
    // A buffer over host memory may start on any element.
    bool is_aligned = (uintptr_t)to % sizeof(Word) == 0;

#pragma unroll 1
    for (; left > 0; left -= BATCH, from += BATCH * pitch, to += BATCH * words * LANES) {
        // Loads under a condition would wait for each other, so the last period is loaded again.
        Word loaded[BATCH];
        if (is_run) {
            EACH(b, BATCH) loaded[b] = in_one_run(from + run + min(b, left - 1) * pitch, skew);
        } else {
            EACH(b, BATCH) loaded[b] = by_lane(from + min(b, left - 1) * pitch, at);
        }
        // All work-items store together, or the sectors that they share would be written in parts.
        EACH(b, BATCH) loaded[b].whole = (loaded[b].whole & mask.whole) | fill.whole;
        if (is_aligned) {
            EACH_PERIOD ((global Whole *)to)[b * words] = loaded[b].whole;
        } else {
            EACH_PERIOD EACH(lane, LANES) to[b * words * LANES + lane] = loaded[b].lanes[lane];
        }
    }
}

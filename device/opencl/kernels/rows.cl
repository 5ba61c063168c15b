// Rows for a CPU: a work-item writes one span of each of `batch` rows.

typedef struct { long rows, batch, span; Divider spans; Row row; Walk walk; } Plan;

// Packed, so that these move at any alignment.
typedef struct __attribute__((packed)) { uint8 words; } Wide;
typedef struct __attribute__((packed)) { ulong word; } Slim;

// Copies in steps of one `Step`. The last step overlaps the one before, so there is no tail.
#define COPY_IN_STEPS(Step, member)                                                       \
    for (int x = 0; x < count - (int)sizeof(Step) / SIZE; x += sizeof(Step) / SIZE)       \
        ((global Step *)(to + x))->member = ((global const Step *)(from + x))->member;    \
    ((global Step *)(to + count))[-1].member = ((global const Step *)(from + count))[-1].member;

static void copy_run(global ELEMENT *restrict to, global const ELEMENT *restrict from,
                     TABLE_PARAMETER int count)
{
    if (!LOOKUP && count * SIZE >= (int)sizeof(Wide)) {
        COPY_IN_STEPS(Wide, words)
    } else if (!LOOKUP && count * SIZE >= (int)sizeof(Slim)) {
        COPY_IN_STEPS(Slim, word)
    } else {
        for (int x = 0; x < count; x++)
            to[x] = CONVERT(from[x]);
    }
}

static void write_border(global ELEMENT *restrict to, global const ELEMENT *restrict from,
                         const Row *row, int mode, ELEMENT value, int start, int stop)
{
    if (mode == CONSTANT) {
        for (int x = start; x < stop; x++)
            to[x] = value;
    } else {
#pragma unroll 1
        for (int x = start; x < stop; x++)
            to[x] = from[border_column(row, x, mode)];
    }
}

kernel void rows(global ELEMENT *restrict out, global const ELEMENT *restrict source,
                 TABLE_PARAMETER Plan plan)
{
    uint block = divide(get_global_id(0), plan.spans);
    int left = (get_global_id(0) - block * plan.spans.by) * plan.span;
    int right = min(left + plan.span, plan.row.length);
    int start = clamp((int)plan.row.start, left, right);
    int stop = clamp((int)plan.row.stop, left, right);
    long shift = start - plan.row.before * plan.row.unit.by;

    int last = min((block + 1) * plan.batch, plan.rows);
    for (int y = block * plan.batch; y < last; y++) {
        Place place = locate(&plan.walk, y);
        global ELEMENT *to = out + place.out;
        global const ELEMENT *from = source + place.source;
        if (place.inside) {
            write_border(to, from, &plan.row, plan.walk.mode, plan.walk.value, left, start);
            copy_run(to + start, from + shift, TABLE_ARGUMENT stop - start);
        }
        write_border(to, from, &plan.row, plan.walk.mode, plan.walk.value,
                     place.inside ? stop : left, right);
    }
}

// Gather and scatter for a CPU: a work-item moves one span of each of `batch` rows.

#include "index_walk.cl"
#include "copy_run.cl"

typedef struct {
    long streams, rows, batch, span;
    Divider spans;
    long width;
    Addresses strides;
    IndexWalk walk;
} Plan;

// Chosen rows lie anywhere, so each is fetched this many rows early.
#define ROWS_AHEAD 8

// A row whose elements have an index each. The loop is written out for each direction and type.
#define MOVE_EACH(Index, IF_VALID, IF_NOT)                                   \
    _Pragma("unroll 2") for (int x = 0; x < count; x++) {                    \
        long index = ((global const Index *)indices)[at.index + x * strides.index]; \
        index += index < 0 ? extent : 0;                                     \
        long picked = at.picked + x * strides.picked;                        \
        if ((ulong)index < (ulong)extent)                                    \
            IF_VALID;                                                        \
        else                                                                 \
            IF_NOT;                                                          \
    }
#define GATHER_EACH(Index) MOVE_EACH(Index, out[picked] = source[at.table + index * step], out[picked] = 0)
#define SCATTER_EACH(Index) MOVE_EACH(Index, out[at.table + index * step] = source[picked], continue)

static void move_each(global ELEMENT *restrict out, global const ELEMENT *restrict source,
                      global const int *restrict indices, const Plan *plan, Addresses at, int count)
{
    Addresses strides = plan->strides;
    long extent = plan->walk.extent, step = plan->walk.step;
    if (plan->walk.scatters) {
        if (plan->walk.index_size == 8) SCATTER_EACH(long) else SCATTER_EACH(int)
    } else {
        if (plan->walk.index_size == 8) GATHER_EACH(long) else GATHER_EACH(int)
    }
}

static Addresses start_of(const Plan *plan, int y, int left)
{
    return advanced(addresses_of(&plan->walk, y), plan->strides, left);
}

kernel void indexed_rows(global ELEMENT *restrict out, global const ELEMENT *restrict source,
                         global const int *restrict indices, Plan plan)
{
    uint block = divide(get_global_id(0), plan.spans);
    int left = (get_global_id(0) - block * plan.spans.by) * plan.span;
    int count = min(plan.span, plan.width - left);
    long out_step = plan.walk.scatters ? plan.strides.table : plan.strides.picked;
    long step = plan.walk.scatters ? plan.strides.picked : plan.strides.table;
    bool is_run = out_step == 1 && step == 1;
    Divider height = plan.walk.axes[0].extent;
    Addresses down = plan.walk.axes[0].strides, at;

    // Rows that follow each other on the walk's first axis are found without a division.
    int following = 0, last = min((block + 1) * plan.batch, plan.rows);
    for (int y = block * plan.batch; y < last; y++, following--, at = advanced(at, down, 1)) {
        if (!following) {
            at = start_of(&plan, y, left);
            following = (divide(y, height) + 1) * height.by - y;
        }
        if (plan.strides.index) {
            // The processor cannot foresee the order in which the next row of the table is used.
            if (plan.walk.step == 1 && down.table && plan.walk.extent * SIZE < count * CACHE_LINE)
                fetch_lines((plan.walk.scatters ? out : source) + at.table + down.table, plan.walk.extent);
            move_each(out, source, indices, &plan, at, count);
            continue;
        }
        if (is_run && y + ROWS_AHEAD < plan.rows) {
            Addresses then = following > ROWS_AHEAD ? advanced(at, down, ROWS_AHEAD)
                                                    : start_of(&plan, y + ROWS_AHEAD, left);
            Place later = place_of(&plan.walk, indices, then);
            fetch_run(source + later.source, count);
            fetch_output(out + later.out, count, plan.streams);
        }
        Place place = place_of(&plan.walk, indices, at);
        if (place.inside && is_run)
            copy_run(out + place.out, source + place.source, count, plan.streams);
        else if (place.inside)
            copy_strided(out + place.out, out_step, source + place.source, step, count);
        else if (!plan.walk.scatters)
#pragma unroll 1
            for (int x = 0; x < count; x++)
                out[place.out + x * out_step] = 0;
    }
    END_STREAMS();
}

// Gather and scatter within short dense lines, so that memory is read and written in its own order.
//
// A work-group turns the indices into a map, which has a source column for each output column. It
// then takes a block of lines through local memory, some at a time.

#include "gaps.cl"
#include "index_walk.cl"

#define GROUP 256
#define WARP 32
#define UNMAPPED 0xffff

// A side's lines are `pitch` apart. Each has `runs`, of which a warp moves one at a time.
typedef struct { long width, pitch; Divider runs; } Side;
// An index stands for `unit` columns. The walk is over the blocks, which divide `height` lines.
typedef struct {
    Divider unit;
    Side source, out;
    long index_stride, height, block, at_once, fetches;
    IndexWalk walk;
} Plan;

#define EACH_RUN(side, lines) \
    _Pragma("unroll 1") for (int run = get_local_id(0) / WARP; run < lines * (int)side.runs.by; run += GROUP / WARP)
#define EACH_COLUMN(side) UNROLLED for (int b = 0; b < BATCH; b++) if (b * WARP < (int)side.width - x)

static int start_of(int run, Side side)
{
    return remainder_of(run, side.runs) * BATCH * WARP;
}

static void make_map(local ushort *map, global const int *indices, const Plan *plan)
{
    int picked_width = plan->walk.scatters ? plan->source.width : plan->out.width;
#pragma unroll 1
    for (int x = get_local_id(0); x < (int)plan->out.width; x += GROUP)
        map[x] = UNMAPPED;
    barrier(CLK_LOCAL_MEM_FENCE);
#pragma unroll 4
    for (int x = get_local_id(0); x < picked_width; x += GROUP) {
        long index = plan->walk.offsets.index + divide(x, plan->unit) * plan->index_stride;
        Place place = place_of(&plan->walk, indices, (Addresses){x, remainder_of(x, plan->unit), index});
        if (place.inside)
            map[place.out] = place.source;
    }
}

static void fetch_lines(global const ELEMENT *out, int lines, Side side)
{
    EACH_RUN(side, lines) {
        int x = start_of(run, side) + get_local_id(0) % WARP * (SECTOR / SIZE);
        if (x < min(start_of(run, side) + BATCH * WARP, (int)side.width))
            FETCH(out + divide(run, side.runs) * side.pitch + x);
    }
}

static void load_lines(local ELEMENT *staged, global const ELEMENT *source, int lines, Side side)
{
    EACH_RUN(side, lines) {
        int y = divide(run, side.runs), x = start_of(run, side) + get_local_id(0) % WARP;
        global const ELEMENT *from = source + y * side.pitch + x;
        local ELEMENT *to = staged + y * (int)side.width + x;
        ELEMENT loaded[BATCH];
        EACH_COLUMN(side) loaded[b] = from[b * WARP];
        EACH_COLUMN(side) to[b * WARP] = loaded[b];
    }
}

static void store_lines(global ELEMENT *out, local const ELEMENT *staged, local const ushort *map,
                        int lines, const Plan *plan)
{
    Side side = plan->out;
    EACH_RUN(side, lines) {
        int y = divide(run, side.runs), x = start_of(run, side) + get_local_id(0) % WARP;
        global ELEMENT *to = out + y * side.pitch + x;
        local const ELEMENT *from = staged + y * (int)plan->source.width;
        local const ushort *columns = map + x;
        if (plan->walk.scatters) {
            EACH_COLUMN(side) if (columns[b * WARP] != UNMAPPED) to[b * WARP] = from[columns[b * WARP]];
        } else {
            EACH_COLUMN(side) to[b * WARP] = columns[b * WARP] != UNMAPPED ? from[columns[b * WARP]] : 0;
        }
    }
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void indexed_lines(global ELEMENT *restrict out, global const ELEMENT *restrict source,
                   global const int *restrict indices, Plan plan)
{
    local ulong room[ROOM / sizeof(ulong)];
    local ELEMENT *staged = (local ELEMENT *)room;
    local ushort *map = (local ushort *)room + ROOM / sizeof(ushort) - plan.out.width;
    make_map(map, indices, &plan);

    Addresses at = addresses_of(&plan.walk, get_group_id(0));
    Place corner = sides_of(&plan.walk, at.picked, at.table, true);
    int first = remainder_of(get_group_id(0), plan.walk.axes[0].extent) * (int)plan.block;
    int height = min((int)plan.height - first, (int)plan.block);
#pragma unroll 1
    for (int y = 0; y < height; y += (int)plan.at_once) {
        int lines = min(height - y, (int)plan.at_once);
        global ELEMENT *to = out + corner.out + y * plan.out.pitch;
        if (plan.fetches)
            fetch_lines(to, lines, plan.out);
        load_lines(staged, source + corner.source + y * plan.source.pitch, lines, plan.source);
        barrier(CLK_LOCAL_MEM_FENCE);
        store_lines(to, staged, map, lines, &plan);
        barrier(CLK_LOCAL_MEM_FENCE);
    }
}

// Tiles for a GPU. A work-group loads a tile's pieces of the sources into local memory, picks the
// output's pieces from them by a table, and stores its runs in whole sectors. It finds the places of
// a few tiles at once, and then moves them in turn.

#define GRID_SPACE local
#include "gaps.cl"
#include "tile_grid.cl"

#define WORD 4
#define MOST_TILES 8
#define SECOND_HALF 128
#define ITEMS_FOR_A_RUN 8
// The loaded pieces have spare words between them, so that a column lies in different banks.
#define CONSTANT_PIECE (GROUP * BATCH * 9 / 8)

// Each of the GROUP work-items moves up to BATCH pieces of the tile.
#define EACH_PIECE(count)                                                              \
    UNROLLED for (int b = 0, piece = get_local_id(0); b < BATCH; b++, piece += GROUP) \
        if (piece < (count))
#define ADDRESS(entry) (corners[OPERAND(entry)] + OFFSET(entry))

// Elements are picked `width` bytes at a time. A spare word follows every 2^skew pieces.
typedef struct {
    int load_count, store_count, run_count, fetch_count, width, skew;
    int reaches, loads, picks, stores, runs;
} Kind;
// An operand's first and last offset in the tile. `odd` has the low bits in which others differ.
typedef struct { long first, last, odd; } Reach;
// A run of `length` bytes, of which the tile owns the sectors that start in the first `owned`.
// With `has_head`, no other tile writes the bytes before the first of those.
typedef struct { Entry start; ushort staged, length, owned, has_head; } Run;
// A piece that starts `lead` bytes into its words.
typedef struct { uint4 words; uint next, lead; } Unaligned;

// Why a tile cannot take the quickest way.
enum { UNALIGNED_LOADS = 1, NEAR_AN_END = 2, UNALIGNED_STORES = 4 };

static int obstacles_of(Spot spot, Reach reach, bool is_source)
{
    long first = spot.corner + reach.first, last = spot.corner + reach.last;
    bool is_unaligned = (((uintptr_t)spot.low + first) | reach.odd) % PIECE;
    if (!is_source)
        return is_unaligned ? UNALIGNED_STORES : 0;
    int spill = is_unaligned ? WORD : 0;
    bool is_inside = first >= spill && last + PIECE + spill <= spot.length;
    return (is_unaligned ? UNALIGNED_LOADS : 0) | (is_inside ? 0 : NEAR_AN_END);
}

static Unaligned unaligned_at(global const uchar *from)
{
    uint lead = (uint)(uintptr_t)from % WORD;
    global const uint *words = (global const uint *)(from - lead);
    return (Unaligned){(uint4)(words[0], words[1], words[2], words[3]), lead ? words[4] : 0, lead};
}

static uint4 straightened(Unaligned piece)
{
    uint4 w = piece.words;
    return (uint4)(shifted(w.x, w.y, piece.lead), shifted(w.y, w.z, piece.lead),
                   shifted(w.z, w.w, piece.lead), shifted(w.w, piece.next, piece.lead));
}

static local uint *place_of(local uint4 *pieces, int piece, int skew)
{
    return (local uint *)(pieces + piece) + (piece >> skew);
}

static void load_near_an_end(local uint *to, Spot spot, long at)
{
    if (at >= WORD && at + PIECE + WORD <= spot.length)
        vstore4(straightened(unaligned_at(spot.low + at)), 0, to);
    else
        load_bytes((local uchar *)to, spot, at, PIECE);
}

// A word of the table holds two places.
static uint four_bytes(local const uchar *from, uint2 places)
{
    return from[places.x & 0xffff] | from[places.x >> 16] << 8 | from[places.y & 0xffff] << 16
           | (uint)from[places.y >> 16] << 24;
}

static uint two_halves(local const uchar *from, uint places)
{
    return *(local const ushort *)(from + (places & 0xffff))
           | (uint)*(local const ushort *)(from + (places >> 16)) << 16;
}

static uint one_word(local const uchar *from, uint place)
{
    return *(local const uint *)(from + place);
}

static uint4 picked_bytes(local const uchar *from, uint4 at, uint4 more)
{
    return (uint4)(four_bytes(from, at.xy), four_bytes(from, at.zw), four_bytes(from, more.xy),
                   four_bytes(from, more.zw));
}

#define PICKED(pick, at) \
    (uint4)(pick(bytes, at.x), pick(bytes, at.y), pick(bytes, at.z), pick(bytes, at.w))

// The piece that starts `lead` bytes into `low`.
static uint4 realigned(uint4 low, uint4 high, uint lead)
{
    if (lead & 2 * WORD) {
        low = (uint4)(low.zw, high.xy);
        high.xy = high.zw;
    }
    if (lead & WORD) {
        low = (uint4)(low.yzw, high.x);
        high.x = high.y;
    }
    return straightened((Unaligned){low, high.x, lead % WORD});
}

static uint to_sector(global const uchar *address)
{
    return -(uint)(uintptr_t)address % SECTOR;
}

// The pieces of a run all move on by its distance to a sector. A store's EXTRA says whether it is
// a SECOND_HALF, and below which distance its sector is whole and the tile's own.
static void store_unaligned(global uchar *to, local const uint4 *staged, uint extra)
{
    uint lead = to_sector(extra & SECOND_HALF ? to - PIECE : to);
    if (lead < extra % SECOND_HALF) {
        uint4 moved = staged[lead / PIECE];
        if (lead % PIECE)
            moved = realigned(moved, staged[lead / PIECE + 1], lead);
        *(global uint4 *)(to + lead) = moved;
    }
}

// The bytes of a run before its first whole sector and after its last.
static void store_ends(global uchar *to, local const uchar *staged, Run run)
{
    uint length = run.length, head = min(to_sector(to), length);
    uint end = min(run.owned + to_sector(to + run.owned), length);
    uint tail = head + ((end - head) & -SECTOR);
    UNROLLED for (uint turn = 0; turn < SECTOR; turn += ITEMS_FOR_A_RUN) {
        uint b = turn + get_local_id(0) % ITEMS_FOR_A_RUN;
        if (b < head && run.has_head)
            to[b] = staged[b];
        if (tail + b < end)
            to[tail + b] = staged[tail + b];
    }
}

static void move_tile(local uint4 *pieces, global const uchar *restrict table, Kind kind, int obstacles,
                      local const Spot *spots, global uchar *local *corners)
{
    local const uchar *bytes = (local uchar *)pieces;
    int item = get_local_id(0);
    Entry entries[BATCH] = {0};
    EACH_PIECE(kind.load_count) entries[b] = IN_TABLE(Entry, kind.loads)[piece];
    if (obstacles & NEAR_AN_END) {
#pragma unroll 1
        for (int piece = item; piece < kind.load_count; piece += GROUP) {
            Entry entry = IN_TABLE(Entry, kind.loads)[piece];
            Spot spot = spots[OPERAND(entry)];
            load_near_an_end(place_of(pieces, piece, kind.skew), spot, spot.corner + OFFSET(entry));
        }
    } else if (obstacles & UNALIGNED_LOADS) {
        // In two loops, so that all loads are under way before the first is used.
        Unaligned loaded[BATCH] = {{(uint4)0}};
        EACH_PIECE(kind.load_count) loaded[b] = unaligned_at(ADDRESS(entries[b]));
        EACH_PIECE(kind.load_count)
            vstore4(straightened(loaded[b]), 0, place_of(pieces, piece, kind.skew));
    } else {
        uint4 loaded[BATCH] = {(uint4)0};
        EACH_PIECE(kind.load_count) loaded[b] = *(global const uint4 *)ADDRESS(entries[b]);
        EACH_PIECE(kind.load_count) vstore4(loaded[b], 0, place_of(pieces, piece, kind.skew));
    }
#pragma unroll 1
    for (int r = item; r < kind.fetch_count; r += GROUP) {
        Run run = IN_TABLE(Run, kind.runs)[r];
        fetch_ends(ADDRESS(run.start), (Ends){true, false});
        fetch_ends(ADDRESS(run.start) + run.length - 1, (Ends){false, true});
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    int count = kind.store_count;
    global const uint4 *picks = IN_TABLE(uint4, kind.picks);
    uint4 held[BATCH] = {(uint4)0};
    EACH_PIECE(count) held[b] = picks[piece];
    EACH_PIECE(count) entries[b] = IN_TABLE(Entry, kind.stores)[piece];
    if (kind.width == 1) {
        EACH_PIECE(count) held[b] = picked_bytes(bytes, held[b], picks[count + piece]);
    } else if (kind.width == 2) {
        EACH_PIECE(count) held[b] = PICKED(two_halves, held[b]);
    } else {
        EACH_PIECE(count) held[b] = PICKED(one_word, held[b]);
    }
    bool is_staged = obstacles & UNALIGNED_STORES;
    if (!is_staged)
        EACH_PIECE(count) *(global uint4 *)ADDRESS(entries[b]) = held[b];

    // In place, so every piece is picked before any is staged. PoCL 3.1 miscompiles these barriers
    // under a condition.
    barrier(CLK_LOCAL_MEM_FENCE);
    if (is_staged)
        EACH_PIECE(count) pieces[piece] = held[b];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (is_staged) {
        EACH_PIECE(count) store_unaligned(ADDRESS(entries[b]), pieces + piece, EXTRA(entries[b]));
#pragma unroll 2
        for (int r = item / ITEMS_FOR_A_RUN; r < kind.run_count; r += GROUP / ITEMS_FOR_A_RUN) {
            Run run = IN_TABLE(Run, kind.runs)[r];
            store_ends(ADDRESS(run.start), bytes + run.staged, run);
        }
    }
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void tiles(TILE_PARAMETERS, Plan plan)
{
    local uint4 pieces[CONSTANT_PIECE + 1];
    // These two have every operand of every tile.
    local Spot spots[MOST_TENSORS];
    global uchar *local corners[MOST_TENSORS];
    local int obstacles[MOST_TILES];
    local Kind kinds[MOST_TILES];
    local const uchar *grid = (local uchar *)pieces;
    int item = get_local_id(0), operands = plan.operand_count;
    uint first = get_group_id(0) * (uint)plan.in_group.by;
    int tiles = min((uint)plan.in_group.by, (uint)plan.tile_count - first);

    // Each look-up in the grid waits for the one before, which takes long in global memory.
#pragma unroll 1
    for (int piece = item; piece < (int)plan.grid_pieces; piece += GROUP)
        pieces[piece] = IN_TABLE(uint4, plan.grid)[piece];
    if (item < MOST_TILES)
        obstacles[item] = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    int operand = divide(item, plan.in_group), tile = remainder_of(item, plan.in_group);
    if (operand < operands && tile < tiles) {
        Spot spot = spot_of(grid, &plan, TENSOR(operand), operand, first + tile);
        Kind kind = IN_GRID(Kind, plan.kinds)[spot.kind];
        bool is_source = IN_GRID(Operand, plan.operands)[operand].is_source;
        spots[tile * operands + operand] = spot;
        corners[tile * operands + operand] = spot.low + spot.corner;
        atomic_or(obstacles + tile, obstacles_of(spot, IN_GRID(Reach, kind.reaches)[operand], is_source));
        if (operand == 0)
            kinds[tile] = kind;
    }
    if (item == 0)
        pieces[CONSTANT_PIECE] = as_uint4((long2)plan.value);

#pragma unroll 1
    for (tile = 0; tile < tiles; tile++) {
        barrier(CLK_LOCAL_MEM_FENCE);
        move_tile(pieces, table, kinds[tile], obstacles[tile], spots + tile * operands,
                  corners + tile * operands);
    }
}

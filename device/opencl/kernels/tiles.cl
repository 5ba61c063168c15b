// Tiles for a GPU. A work-group loads a tile's pieces of the sources into local memory, picks the
// output's pieces from them by a table, and stores its runs in whole sectors. It moves a block of up
// to TILES alike tiles at once, since a load from the table costs as much as one of the data.

#define GRID_SPACE local
#include "gaps.cl"
#include "tile_grid.cl"

#define WORD 4
#define SECOND_HALF 128
#define ITEMS_FOR_A_RUN 8
// The banks of local memory are as wide as so many pieces.
#define BANK_PIECES 8
// After a tile's pieces, each bank has the constant.
#define CONSTANT_PIECE (GROUP * BATCH)
#define TILE(t) (pieces + (t) * (CONSTANT_PIECE + BANK_PIECES))
#define BYTES(t) ((local const uchar *)TILE(t))

// A work-item has registers for the unaligned loads of so many tiles.
#define AT_ONCE (4 / BATCH)
// Each of the GROUP work-items moves up to BATCH pieces of each tile. Unless this is unrolled on a
// CPU too, PoCL 3.1 takes ten times as long to compile.
#define EACH_PIECE(count) \
    _Pragma("unroll") for (int b = 0, piece = get_local_id(0); b < BATCH; b++, piece += GROUP) \
        if (piece < (count))

// Elements are picked `width` bytes at a time. So that a warp's picks lie in different banks, every
// 2^skew pieces are loaded in another order, and with `swaps` its words are picked in other orders.
typedef struct __attribute__((aligned(16))) {
    int load_count, store_count, run_count, fetch_count, width, skew, swaps;
    int reaches, loads, picks, stores, runs;
} Kind;
// Where something lies in the block's first tile, and how far on in each next.
typedef struct __attribute__((aligned(16))) { global uchar *first; long step; } Track;
#define IN_TILE(track, t) ((track).first + (t) * (track).step)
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
    long span = (spot.tiles - 1) * spot.step;
    long first = spot.corner + reach.first + min(span, 0L);
    long last = spot.corner + reach.last + max(span, 0L);
    bool is_unaligned = (((uintptr_t)spot.low + first) | reach.odd | (span ? spot.step : 0)) % PIECE;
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

static int place_of(int piece, int skew)
{
    return piece ^ (piece >> skew & (BANK_PIECES - 1));
}

static void load_near_an_end(local uint4 *to, Spot spot, long at)
{
    if (at >= WORD && at + PIECE + WORD <= spot.length)
        *to = straightened(unaligned_at(spot.low + at));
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

#define PICKED(pick, bytes, at) \
    (uint4)(pick(bytes, at.x), pick(bytes, at.y), pick(bytes, at.z), pick(bytes, at.w))

static uint4 swapped(uint4 words, int how)
{
    words = how & 1 ? words.yxwz : words;
    return how & 2 ? words.zwxy : words;
}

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

static Track track_of(local const Track *corners, Entry entry)
{
    Track corner = corners[OPERAND(entry)];
    return (Track){corner.first + OFFSET(entry), corner.step};
}

// Where a block has fewer than TILES, its last is loaded again: loads under a condition are slow.
static void load_tiles(local uint4 *pieces, global const Entry *loads, Kind kind, int obstacles,
                       local const Spot *spots, local const Track *corners)
{
    int last = spots->tiles - 1;
    Entry entries[BATCH] = {0};
    EACH_PIECE(kind.load_count) entries[b] = loads[piece];
    if (obstacles & NEAR_AN_END) {
#pragma unroll 1
        for (int at = get_local_id(0); at < kind.load_count * TILES; at += GROUP) {
            int piece = at / TILES, t = at % TILES;
            Spot spot = spots[OPERAND(loads[piece])];
            long offset = spot.corner + min(t, last) * spot.step + OFFSET(loads[piece]);
            load_near_an_end(TILE(t) + place_of(piece, kind.skew), spot, offset);
        }
    } else if (obstacles & UNALIGNED_LOADS) {
#pragma unroll 1
        for (int first = 0; first <= last; first += AT_ONCE) {
            Unaligned loaded[BATCH][AT_ONCE];
            EACH_PIECE(kind.load_count) {
                Track from = track_of(corners, entries[b]);
                EACH(t, AT_ONCE) loaded[b][t] = unaligned_at(IN_TILE(from, min(first + t, last)));
            }
            EACH_PIECE(kind.load_count) EACH(t, AT_ONCE)
                TILE(first + t)[place_of(piece, kind.skew)] = straightened(loaded[b][t]);
        }
    } else {
        uint4 loaded[BATCH][TILES];
        EACH_PIECE(kind.load_count) {
            Track from = track_of(corners, entries[b]);
            EACH(t, TILES) loaded[b][t] = *(global const uint4 *)IN_TILE(from, min(t, last));
        }
        EACH_PIECE(kind.load_count) EACH(t, TILES) TILE(t)[place_of(piece, kind.skew)] = loaded[b][t];
    }
}

static void move_tiles(local uint4 *pieces, global const uchar *restrict table, Kind kind, int obstacles,
                       local const Spot *spots, local const Track *corners)
{
    int item = get_local_id(0), tiles = spots->tiles, count = kind.store_count;
    load_tiles(pieces, IN_TABLE(Entry, kind.loads), kind, obstacles, spots, corners);
    Entry stores[BATCH] = {0};
    uint4 places[BATCH] = {(uint4)0}, more[BATCH] = {(uint4)0};
    EACH_PIECE(count) places[b] = IN_TABLE(uint4, kind.picks)[piece];
    EACH_PIECE(count) stores[b] = IN_TABLE(Entry, kind.stores)[piece];
    if (kind.width == 1)
        EACH_PIECE(count) more[b] = IN_TABLE(uint4, kind.picks)[count + piece];
#pragma unroll 1
    for (int r = item; r < kind.fetch_count * TILES; r += GROUP) {
        Run run = IN_TABLE(Run, kind.runs)[r / TILES];
        global uchar *to = IN_TILE(track_of(corners, run.start), min(r % TILES, tiles - 1));
        fetch_ends(to, (Ends){true, false});
        fetch_ends(to + run.length - 1, (Ends){false, true});
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    uint4 held[BATCH][TILES];
    if (kind.width == 1) {
        EACH_PIECE(count) EACH(t, TILES) held[b][t] = picked_bytes(BYTES(t), places[b], more[b]);
    } else if (kind.width == 2) {
        EACH_PIECE(count) EACH(t, TILES) held[b][t] = PICKED(two_halves, BYTES(t), places[b]);
    } else {
        EACH_PIECE(count) EACH(t, TILES) held[b][t] = PICKED(one_word, BYTES(t), places[b]);
    }
    if (kind.swaps)
        EACH_PIECE(count) EACH(t, TILES) held[b][t] = swapped(held[b][t], item / BANK_PIECES);
    bool is_staged = obstacles & UNALIGNED_STORES;
    if (!is_staged)
        EACH_PIECE(count) {
            Track to = track_of(corners, stores[b]);
            EACH(t, TILES) if (t < tiles)
                *(global uint4 *)IN_TILE(to, t) = held[b][t];
        }

    // In place, so every piece is picked before any is staged. PoCL 3.1 miscompiles these barriers
    // under a condition.
    barrier(CLK_LOCAL_MEM_FENCE);
    if (is_staged)
        EACH_PIECE(count) EACH(t, TILES) TILE(t)[piece] = held[b][t];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (is_staged) {
        EACH_PIECE(count) {
            Track to = track_of(corners, stores[b]);
            EACH(t, TILES) if (t < tiles)
                store_unaligned(IN_TILE(to, t), TILE(t) + piece, EXTRA(stores[b]));
        }
#pragma unroll 2
        for (int r = item / ITEMS_FOR_A_RUN; r < kind.run_count * TILES; r += GROUP / ITEMS_FOR_A_RUN) {
            Run run = IN_TABLE(Run, kind.runs)[r / TILES];
            int t = r % TILES;
            if (t < tiles)
                store_ends(IN_TILE(track_of(corners, run.start), t), BYTES(t) + run.staged, run);
        }
    }
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void tiles(TILE_PARAMETERS, Plan plan)
{
    local uint4 pieces[TILES * (CONSTANT_PIECE + BANK_PIECES)];
    local Spot spots[MOST_TENSORS];
    local Track corners[MOST_TENSORS];
    local int obstacles;
    local Kind kind;
    local const uchar *grid = (local uchar *)pieces;
    int item = get_local_id(0);

    // Each look-up in the grid waits for the one before, which takes long in global memory.
#pragma unroll 1
    for (int piece = item; piece < (int)plan.grid_pieces; piece += GROUP)
        pieces[piece] = IN_TABLE(uint4, plan.grid)[piece];
    if (item == 0)
        obstacles = 0;
    barrier(CLK_LOCAL_MEM_FENCE);

    if (item < (int)plan.operand_count) {
        Spot spot = spots[item] = spot_of(grid, &plan, TENSOR(item), item, get_group_id(0));
        GRID_SPACE const Kind *own = IN_GRID(Kind, plan.kinds) + spot.kind;
        bool is_source = IN_GRID(Operand, plan.operands)[item].is_source;
        corners[item] = (Track){spot.low + spot.corner, spot.step};
        atomic_or(&obstacles, obstacles_of(spot, IN_GRID(Reach, own->reaches)[item], is_source));
        if (item == 0)
            kind = *own;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    if (item < TILES * BANK_PIECES)
        TILE(item / BANK_PIECES)[CONSTANT_PIECE + item % BANK_PIECES] = as_uint4((long2)plan.value);
    move_tiles(pieces, table, kind, obstacles, spots, corners);
}

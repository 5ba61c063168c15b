// Tiles for a GPU. A work-group loads a tile's pieces of the sources into local memory, reorders
// them there by a table, and stores the output's runs. Global memory is touched in aligned pieces.
//
// Each of the GROUP work-items moves up to BATCH pieces of every tile of the series. It keeps their
// table entries in registers, and the next tile's loads are under way while it works on this one.

#include "tile_grid.cl"

#define BANKS 32
// The loaded pieces have spare words between them, so that a column lies in different banks.
#define CONSTANT_PIECE (GROUP * BATCH * 9 / 8)
#define EACH_PIECE(count) \
    UNROLLED for (int b = 0, piece = get_local_id(0); b < BATCH; b++, piece += GROUP) if (piece < (count))

// A store's EXTRA is how many bytes of its run are left, up to two pieces.
typedef struct {
    long load_count, store_count, run_count, skew, loads, picks, stores, runs;
} Kind;
typedef struct { Entry start; int staged, length; } Run;

// A piece in the present tile. The EXTRA of a load is set if it comes near an end of its operand.
typedef struct { global uchar *address; int entry; } Cursor;

// The piece that starts `bytes` into `low`, on a little-endian device.
static uint4 realigned(uint4 low, uint4 high, uint bytes)
{
    if (bytes & 8) {
        low = (uint4)(low.zw, high.xy);
        high.xy = high.zw;
    }
    if (bytes & 4) {
        low = (uint4)(low.yzw, high.x);
        high.x = high.y;
    }
    bytes &= 3;
    return (uint4)(shifted(low.x, low.y, bytes), shifted(low.y, low.z, bytes),
                   shifted(low.z, low.w, bytes), shifted(low.w, high.x, bytes));
}

static uint to_boundary(global const uchar *address)
{
    return -(uint)(uintptr_t)address % PIECE;
}

static Cursor cursor_of(Entry entry, local const Series *all)
{
    local const Series *series = all + OPERAND(entry);
    return (Cursor){series->low + (series->corner + OFFSET(entry)), entry};
}

static Cursor load_cursor(Entry entry, local const Series *all)
{
    local const Series *series = all + OPERAND(entry);
    long first = series->corner + OFFSET(entry), last = first + (series->count - 1) * series->step;
    bool is_inside = min(first, last) >= 0 && max(first, last) + PIECE <= series->length;
    if (((uintptr_t)series->low + first | series->step) % PIECE)
        is_inside = min(first, last) >= PIECE && max(first, last) + 2 * PIECE <= series->length;
    return cursor_of(is_inside ? entry : entry | 256, all);
}

static void start_load(Cursor from, uint4 *low, uint4 *high)
{
    uint lead = (uint)(uintptr_t)from.address % PIECE;
    global const uint4 *aligned = (global const uint4 *)(from.address - lead);
    if (!EXTRA(from.entry))
        *low = aligned[0];
    if (!EXTRA(from.entry) && lead)
        *high = aligned[1];
}

static void finish_load(local uint *to, Cursor from, uint4 low, uint4 high, local const Series *all)
{
    local const Series *series = all + OPERAND(from.entry);
    uint lead = (uint)(uintptr_t)from.address % PIECE;
    if (EXTRA(from.entry))
        load_bytes((local uchar *)to, series->low, series->length, from.address - series->low);
    else if (lead)
        vstore4(realigned(low, high, lead), 0, to);
    else
        vstore4(low, 0, to);
}

// `first` and `second` each hold the places of two bytes.
static uint four_bytes(local const uchar *from, uint first, uint second)
{
    return from[first & 0xffff] | from[first >> 16] << 8 | from[second & 0xffff] << 16
           | (uint)from[second >> 16] << 24;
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

// Four words of the output. An 8-byte element is picked as two words.
static uint4 picked(local const uchar *from, uint4 at, uint4 more, int itemsize)
{
    if (itemsize == 1)
        return (uint4)(four_bytes(from, at.x, at.y), four_bytes(from, at.z, at.w),
                       four_bytes(from, more.x, more.y), four_bytes(from, more.z, more.w));
    if (itemsize == 2)
        return (uint4)(two_halves(from, at.x), two_halves(from, at.y), two_halves(from, at.z),
                       two_halves(from, at.w));
    return (uint4)(one_word(from, at.x), one_word(from, at.y), one_word(from, at.z),
                   one_word(from, at.w));
}

// Neighbouring work-items pick neighbouring words, so a work-item's four are BANKS apart.
static void stage(local uint *words, int piece, uint4 four)
{
    local uint *to = words + 4 * (piece & -BANKS) + (piece & (BANKS - 1));
    to[0] = four.x;
    to[BANKS] = four.y;
    to[2 * BANKS] = four.z;
    to[3 * BANKS] = four.w;
}

static void store(Cursor to, local const uint4 *staged)
{
    int lead = to_boundary(to.address);
    if (lead + PIECE <= EXTRA(to.entry)) {
        uint4 moved = staged[0];
        if (lead)
            moved = realigned(moved, staged[1], lead);
        *(global uint4 *)(to.address + lead) = moved;
    }
}

// The bytes of a run that lie before its first aligned piece and after its last. PIECE work-items
// share them. Returns whether there are any in this tile or a later one.
static bool store_ends(Run run, int tile, local const uchar *staged, local const Series *all)
{
    long step = all[OPERAND(run.start)].step;
    global uchar *to = cursor_of(run.start, all).address + tile * step;
    int b = get_local_id(0) % PIECE;
    int head = min((int)to_boundary(to), run.length);
    int tail = head + ((run.length - head) & -PIECE) + b;
    if (b < head)
        to[b] = staged[run.staged + b];
    if (tail < run.length)
        to[tail] = staged[run.staged + tail];
    return (head | run.length | (int)step) & (PIECE - 1);
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void tiles(TILE_PARAMETERS, Plan plan)
{
    local uint4 loaded[CONSTANT_PIECE + 1], staged[GROUP * BATCH];
    local Series all[MOST_TENSORS];
    int operand = get_local_id(0);
    if (operand < (int)plan.operand_count)
        all[operand] = series_of(grid, &plan, TENSOR, operand);
    if (operand == 0)
        loaded[CONSTANT_PIECE] = as_uint4((long2)plan.value);
    barrier(CLK_LOCAL_MEM_FENCE);

    constant Kind *kind = IN_GRID(Kind, plan.kinds) + all[0].kind;
    int tiles = all[0].count, itemsize = ITEMSIZE ? ITEMSIZE : plan.itemsize, skew = kind->skew;
    int loads = kind->load_count, stores = kind->store_count, picks = (stores + BANKS - 1) & -BANKS;
    Entry load_entries[BATCH], store_entries[BATCH];
    uint4 at[BATCH], more[BATCH];
    EACH_PIECE(loads) load_entries[b] = IN_TABLE(Entry, kind->loads)[piece];
    EACH_PIECE(stores) store_entries[b] = IN_TABLE(Entry, kind->stores)[piece];
#if P != 1
    EACH_PIECE(picks) at[b] = IN_TABLE(uint4, kind->picks)[piece];
    EACH_PIECE(itemsize == 1 ? picks : 0) more[b] = IN_TABLE(uint4, kind->picks)[picks + piece];
#endif

    Cursor from[BATCH], to[BATCH];
    uint4 low[BATCH], high[BATCH];
    EACH_PIECE(loads) {
        from[b] = load_cursor(load_entries[b], all);
        start_load(from[b], low + b, high + b);
    }
    EACH_PIECE(stores) to[b] = cursor_of(store_entries[b], all);

    int runs = kind->run_count;
#pragma unroll 1
    for (int tile = 0; tile < tiles; tile++) {
        EACH_PIECE(loads)
            finish_load((local uint *)(loaded + piece) + (piece >> skew), from[b], low[b], high[b], all);
        EACH_PIECE(tile + 1 < tiles ? loads : 0) {
            from[b].address += all[OPERAND(from[b].entry)].step;
            start_load(from[b], low + b, high + b);
        }
        barrier(CLK_LOCAL_MEM_FENCE);

#if P == 1
    EACH_PIECE(picks) at[b] = IN_TABLE(uint4, kind->picks)[piece];
    EACH_PIECE(itemsize == 1 ? picks : 0) more[b] = IN_TABLE(uint4, kind->picks)[picks + piece];
#elif P == 2
EACH_PIECE(picks) { at[b] += tile >> 30; more[b] += tile >> 30; }
#endif
        EACH_PIECE(picks)
            stage((local uint *)staged, piece, picked((local uchar *)loaded, at[b], more[b], itemsize));
        barrier(CLK_LOCAL_MEM_FENCE);

        EACH_PIECE(stores) {
            store(to[b], staged + piece);
            to[b].address += all[OPERAND(to[b].entry)].step;
        }
        bool has_ends = false;
#pragma unroll 2
        for (int r = get_local_id(0) / PIECE; r < runs; r += GROUP / PIECE)
            has_ends |= store_ends(IN_TABLE(Run, kind->runs)[r], tile, (local uchar *)staged, all);
        if (!has_ends)
            runs = 0;
    }
}

// Tiles for a CPU. A work-item loads a tile into a buffer that stays in the cache, and writes the
// output's runs from it. The elements are put in order on the way in, by turning squares of them,
// or on the way out: by vector shuffles, or else one by one.

#define GRID_SPACE global
#define FROM_SPACE local
#include "tile_grid.cl"
#include "stream.cl"

// With `band_count`, the tile is a matrix of `load_count` columns, which are its `loads`.
// With `terms`, each piece of the output is blended from that many shuffled loads, which start at
// its picks. With neither, every `width` bytes of the output have a pick of their own.
// At each step, `ahead` of the `lines` are fetched for the next tile.
typedef struct {
    int streams, load_count, band_count, run_count, terms, width, ahead, loads, bands, runs, lines;
} Kind;
typedef struct { Entry start; long length; } Load;
// Its `picks` count from `base` in the buffer. With the EXTRA of its start, the next run continues it.
typedef struct { Entry start; int length, base, picks, masks; } Run;

typedef PACKED(uchar16) Piece;

static void load_run(local uchar *to, Spot spot, long at, int length)
{
    global const uchar *from = spot.low + at;
    if (at < 0 || at + length > spot.length) {
        load_bytes(to, spot, at, length);
        return;
    }
    int x = 0;
#pragma unroll 1
    for (; x + CACHE_LINE <= length; x += CACHE_LINE)
        ((local WholeLine *)(to + x))->bits = ((global const WholeLine *)(from + x))->bits;
#pragma unroll 1
    for (; x < length; x += PIECE)
        ((local Piece *)(to + x))->bits = ((global const Piece *)(from + x))->bits;
}

#define AT(corners, entry) (corners[OPERAND(entry)] + OFFSET(entry))
#define UNROLL(i, count) _Pragma("unroll") for (int i = 0; i < count; i++)
#define FETCH_AHEAD                                                    \
    _Pragma("unroll 1") for (int l = 0; l < kind.ahead; l++, lines++) \
        PREFETCH(AT(next_corners, *lines));

// A band is `side` rows that lie side by side in the source: their offset in a column, and then
// where each starts in the buffer. Interleaving the two halves of a square, once for each bit of
// its side, transposes it. The last square of a band overlaps the one before.
#define TURN_SQUARES(Vector, side, rounds)                                               \
    _Pragma("unroll 1") for (int x = 0; x < kind.load_count; x += side) {                \
        int left = min(x, kind.load_count - side);                                       \
        global const uchar *columns[side];                                               \
        UNROLL(i, side) columns[i] = AT(corners, IN_TABLE(Entry, kind.loads)[left + i]); \
        global const long *band = IN_TABLE(long, kind.bands);                            \
        _Pragma("unroll 1") for (int b = 0; b < kind.band_count; b++, band += side + 1) { \
            Vector square[side], mixed[side];                                            \
            FETCH_AHEAD                                                                  \
            UNROLL(i, side) square[i] = as_##Vector(((global const Piece *)(columns[i] + *band))->bits); \
            UNROLL(round, rounds) {                                                      \
                UNROLL(i, side / 2) {                                                    \
                    mixed[2 * i] = ZIP##side(Vector, square[i].lo, square[side / 2 + i].lo); \
                    (mixed + 2 * i)[1] = ZIP##side(Vector, square[i].hi, square[side / 2 + i].hi); \
                }                                                                        \
                UNROLL(i, side) square[i] = mixed[i];                                    \
            }                                                                            \
            local uchar *to = buffer + left * (PIECE / side);                            \
            UNROLL(i, side) ((local Piece *)(to + band[i + 1]))->bits = as_uchar16(square[i]); \
        }                                                                                \
    }
#define ZIP2(Vector, a, b) (Vector)(a, b)
#define ZIP4(Vector, a, b) ((Vector)(a, b)).s0213
#define ZIP8(Vector, a, b) ((Vector)(a, b)).s04152637
#define ZIP16(Vector, a, b) ((Vector)(a, b)).s08192a3b4c5d6e7f

// A mask's byte has its top bit set where the term supplies that byte, and says which it takes.
#define BLEND_EACH(terms)                                                            \
    _Pragma("unroll 2") for (int x = 0; x < run.length; x += PIECE) {                \
        uchar16 piece = value;                                                       \
        _Pragma("unroll 4") for (int t = 0; t < terms; t++, picks++, masks++) {      \
            uchar16 loaded = ((local const Piece *)(base + *picks))->bits;           \
            piece = as_char16(*masks) < (char16)0 ? SHUFFLE(loaded, *masks) : piece; \
        }                                                                            \
        ((local Piece *)(made + x))->bits = piece;                                   \
    }

// The tensors are aligned only for their own elements, which may be narrower.
#define PICK_EACH(Type) {                                                              \
    typedef PACKED(Type) Packed;                                                       \
    _Pragma("unroll 8") for (uint x = 0; x < run.length / sizeof(Type); x++)           \
        ((local Packed *)made)[x].bits = *(local const Type *)(base + picks[x]);       \
}

kernel void cache_tiles(TILE_PARAMETERS, Plan plan)
{
    // The constant lies after the loaded pieces, and a shuffled load may reach into it.
    local uchar16 pieces[ROOM / PIECE + 1];
    local uint16 stage[STAGE / CACHE_LINE];
    local uchar *buffer = (local uchar *)pieces;
    global const uchar *grid = table + plan.grid;
    Spot spots[MOST_TENSORS];
    global uchar *corners[MOST_TENSORS], *next_corners[MOST_TENSORS];
#pragma unroll 1
    for (int operand = 0; operand < (int)plan.operand_count; operand++) {
        global uchar *low = TENSOR(operand);
        Spot spot = spots[operand] = spot_of(grid, &plan, low, operand, get_group_id(0));
        Spot next = spot_of(grid, &plan, low, operand, get_group_id(0) + 1);
        corners[operand] = spot.low + spot.corner;
        next_corners[operand] = next.low + next.corner;
    }
    Kind kind = IN_GRID(Kind, plan.kinds)[spots[0].kind];
    global const Entry *lines = IN_TABLE(Entry, kind.lines);
    uchar16 value = as_uchar16((long2)plan.value);

    switch (kind.band_count ? kind.width : 0) {
    case 1: TURN_SQUARES(uchar16, 16, 4) break;
    case 2: TURN_SQUARES(ushort8, 8, 3) break;
    case 4: TURN_SQUARES(uint4, 4, 2) break;
    case 8: TURN_SQUARES(ulong2, 2, 1) break;
    default: {
        local uchar *next = buffer;
#pragma unroll 1
        for (int r = 0; r < kind.load_count; r++) {
            Load load = IN_TABLE(Load, kind.loads)[r];
            Spot spot = spots[OPERAND(load.start)];
            load_run(next, spot, spot.corner + OFFSET(load.start), load.length);
            next += load.length;
        }
        *(local uchar16 *)next = value;
    }
    }

    // The start of a line waits in the stage for the run that completes it.
    int waiting = 0;
#pragma unroll 1
    for (int r = 0; r < kind.run_count; r++) {
        Run run = IN_TABLE(Run, kind.runs)[r];
        global const ushort *picks = IN_TABLE(ushort, run.picks);
        global const uchar16 *masks = IN_TABLE(uchar16, run.masks);
        local const uchar *base = buffer + run.base;
        local uchar *made = (local uchar *)stage + waiting;
        FETCH_AHEAD
        if (!waiting || !EXTRA(run.start))
            fetch_part_lines(AT(next_corners, run.start), run.length);

        // With a constant count, the loop over the terms is unrolled.
        switch (kind.band_count ? 0 : kind.terms ? kind.terms : -kind.width) {
        case 0: break;
        case 1: BLEND_EACH(1) break;
        case 2: BLEND_EACH(2) break;
        case 3: BLEND_EACH(3) break;
        case 4: BLEND_EACH(4) break;
        default: BLEND_EACH(kind.terms) break;
        case -1: PICK_EACH(uchar) break;
        case -2: PICK_EACH(ushort) break;
        case -4: PICK_EACH(uint) break;
        case -8: PICK_EACH(ulong) break;
        }
        global uchar *to = AT(corners, run.start) - waiting;
        int count = waiting + run.length;
        waiting = EXTRA(run.start) ? INTO_LINE(to + count) : 0;
        write_lines(to, kind.band_count ? base : (local uchar *)stage, count - waiting, kind.streams);
        if (waiting)
            *stage = ((local WholeLine *)((local uchar *)stage + count - waiting))->bits;
    }
    END_STREAMS();
}

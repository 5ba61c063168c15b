// Tiles for a CPU. A work-item copies a tile's runs of the sources into a buffer that stays in the
// cache, and writes the output's runs from it: by vector shuffles, or else by the element.

#define GRID_SPACE global
#include "tile_grid.cl"

// With `terms`, each piece of the output is blended from that many shuffled loads, which start at
// its `picks`. Without, every `width` bytes of the output have a pick of their own.
// Before each run, `ahead` of the `lines` are fetched for the next tile.
typedef struct { int load_count, run_count, terms, width, ahead, loads, runs, picks, masks, lines; } Kind;
typedef struct { Entry start; long length; } Run;

// Packed, so that these move at any alignment.
typedef struct __attribute__((packed)) { uint16 words; } Pieces;
typedef struct __attribute__((packed)) { uchar16 bytes; } Piece;

#define ADDRESS(entry) (spots[OPERAND(entry)].low + spots[OPERAND(entry)].corner + OFFSET(entry))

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
        ((local Pieces *)(to + x))->words = ((global const Pieces *)(from + x))->words;
#pragma unroll 1
    for (; x < length; x += PIECE)
        ((local Piece *)(to + x))->bytes = ((global const Piece *)(from + x))->bytes;
}

// A mask's byte has its top bit set where the term supplies that byte, and says which it takes.
#define BLEND(x, terms) {                                                        \
    uchar16 piece = value;                                                       \
    _Pragma("unroll") for (int t = 0; t < terms; t++, picks++, masks++) {        \
        uchar16 loaded = ((local const Piece *)(bytes + *picks))->bytes;         \
        piece = as_char16(*masks) < (char16)0 ? SHUFFLE(loaded, *masks) : piece; \
    }                                                                            \
    ((global Piece *)(to + (x)))->bytes = piece;                                 \
}

// The last piece overlaps the one before, so there is no tail.
#define BLEND_EACH(terms)                                                              \
    _Pragma("unroll 2") for (long x = 0; x < length - PIECE; x += PIECE) BLEND(x, terms) \
    BLEND(length - PIECE, terms)

// The tensors are aligned only for their own elements, which may be narrower.
#define PICK_EACH(Type) {                                                                    \
    typedef struct __attribute__((packed)) { Type bits; } Packed;                            \
    _Pragma("unroll 8") for (uint x = 0; x < length / sizeof(Type); x++, picks++)        \
        ((global Packed *)to)[x].bits = *(local const Type *)(bytes + *picks);               \
}

kernel void cache_tiles(TILE_PARAMETERS, Plan plan)
{
    // The constant lies after the loaded pieces, and a shuffled load may reach into it.
    local uchar16 pieces[ROOM / PIECE + 1];
    local const uchar *bytes = (local uchar *)pieces;
    global const uchar *grid = table + plan.grid;
    Spot spots[MOST_TENSORS];
    global const uchar *next_corners[MOST_TENSORS];
#pragma unroll 1
    for (int operand = 0; operand < (int)plan.operand_count; operand++) {
        global uchar *low = TENSOR(operand);
        spots[operand] = spot_of(grid, &plan, low, operand, get_group_id(0));
        Spot next = spot_of(grid, &plan, low, operand, get_group_id(0) + 1);
        next_corners[operand] = next.low + next.corner;
    }
    Kind kind = IN_GRID(Kind, plan.kinds)[spots[0].kind];

    local uchar *next = (local uchar *)pieces;
#pragma unroll 1
    for (int r = 0; r < kind.load_count; r++) {
        Run run = IN_TABLE(Run, kind.loads)[r];
        Spot spot = spots[OPERAND(run.start)];
        load_run(next, spot, spot.corner + OFFSET(run.start), run.length);
        next += run.length;
    }
    uchar16 value = *(local uchar16 *)next = as_uchar16((long2)plan.value);

    global const ushort *picks = IN_TABLE(ushort, kind.picks);
    global const uchar16 *masks = IN_TABLE(uchar16, kind.masks);
    global const Entry *lines = IN_TABLE(Entry, kind.lines);
#pragma unroll 1
    for (int r = 0; r < kind.run_count; r++) {
        Run run = IN_TABLE(Run, kind.runs)[r];
        global uchar *to = ADDRESS(run.start);
        int length = run.length;
#pragma unroll 4
        for (int l = 0; l < kind.ahead; l++, lines++)
            PREFETCH(next_corners[OPERAND(*lines)] + OFFSET(*lines));
        // With a constant count, the loop over the terms is unrolled.
        switch (kind.terms ? kind.terms : -kind.width) {
        case 1: BLEND_EACH(1) break;
        case 2: BLEND_EACH(2) break;
        case 3: BLEND_EACH(3) break;
        case 4: BLEND_EACH(4) break;
        case -1: PICK_EACH(uchar) break;
        case -2: PICK_EACH(ushort) break;
        case -4: PICK_EACH(uint) break;
        case -8: PICK_EACH(ulong) break;
        }
    }
}

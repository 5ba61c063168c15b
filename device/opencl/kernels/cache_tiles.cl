// Tiles for a CPU. A work-item copies a tile's runs of the sources into a buffer that stays in the
// cache, and writes the output's runs from it: by vector shuffles, or else by the element.

#define GRID_SPACE global
#include "tile_grid.cl"

// With `terms`, each piece of the output is blended from that many shuffled loads, which start at
// its `picks`. Without, every `width` bytes of the output have a pick of their own.
typedef struct { int load_count, run_count, terms, width, loads, runs, picks, masks; } Kind;
typedef struct { Entry start; long length; } Run;

// Packed, so that it moves at any alignment.
typedef struct __attribute__((packed)) { uchar16 bytes; } Piece;

#define ADDRESS(entry) (spots[OPERAND(entry)].low + spots[OPERAND(entry)].corner + OFFSET(entry))

// PoCL's shuffle() takes the bytes one by one, and the compiler's own is one instruction.
#if defined(__clang__) && !ON_GPU
#define SHUFFLE __builtin_shufflevector
#else
#define SHUFFLE shuffle
#endif

static void load_run(local uchar16 *to, Spot spot, long at, int length)
{
    bool is_inside = at >= 0 && at + length <= spot.length;
#pragma unroll 1
    for (int x = 0; x < length; x += PIECE, to++) {
        if (is_inside)
            *to = ((global const Piece *)(spot.low + at + x))->bytes;
        else
            load_bytes((local uchar *)to, spot, at + x);
    }
}

// A mask's byte has its top bit set where the term supplies that byte, and says which it takes.
static uchar16 blended(local const uchar *from, global const ushort *picks,
                       global const uchar16 *masks, int terms, uchar16 piece)
{
#pragma unroll 1
    for (int t = 0; t < terms; t++) {
        uchar16 loaded = ((local const Piece *)(from + picks[t]))->bytes;
        piece = as_char16(masks[t]) < (char16)0 ? SHUFFLE(loaded, masks[t]) : piece;
    }
    return piece;
}

#define PICK_EACH(Type)                                            \
    _Pragma("unroll 4") for (int x = 0; x < length / (int)sizeof(Type); x++) \
        ((global Packed##Type *)to)[x].bits = *(local const Type *)(bytes + picks[x]);

typedef struct __attribute__((packed)) { uchar bits; } Packeduchar;
typedef struct __attribute__((packed)) { ushort bits; } Packedushort;
typedef struct __attribute__((packed)) { uint bits; } Packeduint;
typedef struct __attribute__((packed)) { ulong bits; } Packedulong;

kernel void cache_tiles(TILE_PARAMETERS, Plan plan)
{
    // The constant lies after the loaded pieces, and a shuffled load may reach into it.
    local uchar16 pieces[ROOM / PIECE + 1];
    local const uchar *bytes = (local uchar *)pieces;
    global const uchar *grid = table + plan.grid;
    Spot spots[MOST_TENSORS];
#pragma unroll 1
    for (int operand = 0; operand < (int)plan.operand_count; operand++)
        spots[operand] = spot_of(grid, &plan, TENSOR(operand), operand);
    Kind kind = IN_GRID(Kind, plan.kinds)[spots[0].kind];

    local uchar16 *next = pieces;
#pragma unroll 1
    for (int r = 0; r < kind.load_count; r++) {
        Run run = IN_TABLE(Run, kind.loads)[r];
        Spot spot = spots[OPERAND(run.start)];
        load_run(next, spot, spot.corner + OFFSET(run.start), run.length);
        next += run.length / PIECE;
    }
    uchar16 value = *next = as_uchar16((long2)plan.value);

    global const ushort *picks = IN_TABLE(ushort, kind.picks);
    global const uchar16 *masks = IN_TABLE(uchar16, kind.masks);
#pragma unroll 1
    for (int r = 0; r < kind.run_count; r++) {
        Run run = IN_TABLE(Run, kind.runs)[r];
        global uchar *to = ADDRESS(run.start);
        int length = run.length;
        if (kind.terms) {
            // The last piece overlaps the one before, so there is no tail.
#pragma unroll 1
            for (int x = 0; x < length; x += PIECE, picks += kind.terms, masks += kind.terms)
                ((global Piece *)(to + min(x, length - PIECE)))->bytes =
                    blended(bytes, picks, masks, kind.terms, value);
            continue;
        }
        switch (kind.width) {
        case 1: PICK_EACH(uchar) break;
        case 2: PICK_EACH(ushort) break;
        case 4: PICK_EACH(uint) break;
        default: PICK_EACH(ulong)
        }
        picks += length / kind.width;
    }
}

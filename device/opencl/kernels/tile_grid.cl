// Where a work-group's tiles lie in each tensor, for tiles.cl and cache_tiles.cl. All is in bytes.

#define MOST_TENSORS 33
#define PIECE 16

#define PARAMETERS(n)                                                                 \
    global uchar *tensor##n##0, global uchar *tensor##n##1, global uchar *tensor##n##2, \
    global uchar *tensor##n##3
#define TILE_PARAMETERS                                                                         \
    global uchar *tensor, PARAMETERS(0), PARAMETERS(1), PARAMETERS(2), PARAMETERS(3),           \
    PARAMETERS(4), PARAMETERS(5), PARAMETERS(6), PARAMETERS(7), global const uchar *restrict table
// The tensor of an operand. Most launches have two, and a long choice delays the whole group.
#define OF_FOUR(n, i) (i & 2 ? (i & 1 ? tensor##n##3 : tensor##n##2) : (i & 1 ? tensor##n##1 : tensor##n##0))
#define OF_EIGHT(m, n, i) (i & 4 ? OF_FOUR(n, i) : OF_FOUR(m, i))
#define OF_ALL(i)                                                  \
    (i & 16 ? (i & 8 ? OF_EIGHT(6, 7, i) : OF_EIGHT(4, 5, i))      \
            : (i & 8 ? OF_EIGHT(2, 3, i) : OF_EIGHT(0, 1, i)))
#define TENSOR(operand) (operand == 0 ? tensor : plan.operand_count == 2 ? tensor00 : OF_ALL((operand - 1)))

// The table ends with the grid: the small records that lead to each kind's arrays. A kernel reads
// them from GRID_SPACE. A field that is named after an array holds its byte offset.
#define IN_TABLE(Type, offset) ((global const Type *)(table + (offset)))
#define IN_GRID(Type, offset) ((GRID_SPACE const Type *)(grid + (offset)))

// An axis in `blocks` of up to `in_block` tiles, each of `extent` indices. Only one axis has several
// tiles in a block. With no `zones`, all tiles are alike and none folds.
typedef struct { Divider blocks; long in_block, extent, patterns, zones; } Cut;
typedef struct {
    long value, grid, grid_pieces, operand_count, operands, kinds, cut_count;
    Cut cuts[MAX_RANK];
} Plan;
// A block b below `block_stop` starts with tile b * in_block + shift. A tile t below `stop` has this
// pattern, around source index origin + t * step.
typedef struct { long block_stop, shift, stop, pattern, origin, step; } Zone;
typedef struct { long is_source, low, length, strides[MAX_RANK]; } Operand;

// An operand's `length` bytes start at `low`. The corner of a block's first tile is `corner` bytes
// into them, and each other of its `tiles` lies `step` on.
typedef struct { global uchar *low; long length, corner, step; int kind, tiles; } Spot;

// An offset from the corner, a byte of the kernel's own, and an operand's number.
typedef long Entry;
#define OFFSET(entry) ((entry) >> 16)
#define EXTRA(entry) ((int)(entry) >> 8 & 255)
#define OPERAND(entry) ((int)(entry) & 255)

static Spot spot_of(GRID_SPACE const uchar *grid, const Plan *plan, global uchar *tensor, int number,
                    uint block)
{
    GRID_SPACE const Operand *operand = IN_GRID(Operand, plan->operands) + number;
    Spot spot = {tensor + operand->low, operand->length, 0, 0, 0, 1};
    UNROLLED
    for (int c = 0; c < MAX_RANK; c++) {
        if (c >= (int)plan->cut_count)
            break;
        Cut cut = plan->cuts[c];
        int b = remainder_of(block, cut.blocks);
        long index = b * (int)cut.extent;
        if (cut.zones) {
            GRID_SPACE const Zone *zone = IN_GRID(Zone, cut.zones);
            while (b >= (int)zone->block_stop)
                zone++;
            int t = b * (int)cut.in_block + (int)zone->shift;
            int step = operand->is_source ? zone->step : cut.extent;
            index = (operand->is_source ? zone->origin : 0) + t * step;
            spot.kind = spot.kind * (int)cut.patterns + (int)zone->pattern;
            if ((int)cut.in_block > 1) {
                spot.step = step * operand->strides[c];
                spot.tiles = min((int)zone->stop - t, (int)cut.in_block);
            }
        }
        spot.corner += index * operand->strides[c];
        block = divide(block, cut.blocks);
    }
    return spot;
}

// For what lies at an end of its operand: the bytes that lie inside.
static void load_bytes(local uchar *to, Spot spot, long at, int count)
{
#pragma unroll 1
    for (int b = 0; b < count; b++)
        if ((ulong)(at + b) < (ulong)spot.length)
            to[b] = spot.low[at + b];
}

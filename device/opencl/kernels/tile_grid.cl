// Where a work-group's tiles lie in each tensor, for tiles.cl and cache_tiles.cl. A group takes a
// series of tiles of one kind along one axis. All is counted in bytes.

#define MOST_TENSORS 33
#define PIECE 16

#define EIGHT(f, n) f(n##0) f(n##1) f(n##2) f(n##3) f(n##4) f(n##5) f(n##6) f(n##7)
// The numbers are octal.
#define EACH_TENSOR(f) EIGHT(f, 00) EIGHT(f, 01) EIGHT(f, 02) EIGHT(f, 03) f(040)
#define PARAMETER(n) global uchar *tensor##n,
#define CHOICE(n) operand == n ? tensor##n :
// `table` has each kind's arrays, and `grid` the small records that lead to them.
#define TILE_PARAMETERS EACH_TENSOR(PARAMETER) global const uchar *restrict table, constant long *grid
// The tensor of the variable `operand`.
#define TENSOR (EACH_TENSOR(CHOICE) tensor000)

// A field that is named after an array holds its byte offset.
#define IN_TABLE(Type, offset) ((global const Type *)(table + (offset)))
#define IN_GRID(Type, offset) ((constant Type *)((constant uchar *)grid + (offset)))

typedef struct { long itemsize, value, cut_count, operand_count, cuts, operands, kinds; } Plan;
// The axis has `series` series of up to `batch` tiles, and a tile has `extent` indices.
typedef struct { Divider series; long batch, extent, patterns, zones; } Cut;
// Series `first` to `stop` hold the zone's `tiles`. `start` and `source` are the first tile's indices.
typedef struct { long first, stop, tiles, pattern, start, source, step; } Zone;
typedef struct { long is_source, low, length, strides[MAX_RANK]; } Operand;

// An operand's `length` bytes start at `low`. The first of `count` tiles has its corner `corner`
// bytes into them, and each next one `step` further.
typedef struct { global uchar *low; long length, corner, step; int kind, count; } Series;

// An offset from the corner, a byte of the kernel's own, and an operand's number.
typedef long Entry;
#define OFFSET(entry) ((entry) >> 16)
#define EXTRA(entry) ((int)(entry) >> 8 & 255)
#define OPERAND(entry) ((int)(entry) & 255)

static Series series_of(constant long *grid, const Plan *plan, global uchar *tensor, int number)
{
    constant Operand *operand = IN_GRID(Operand, plan->operands) + number;
    Series series = {tensor + operand->low, operand->length, 0, 0, 0, 1};
    uint group = get_group_id(0);
#pragma unroll 1
    for (int c = 0; c < (int)plan->cut_count; c++) {
        constant Cut *cut = IN_GRID(Cut, plan->cuts) + c;
        uint outer = divide(group, cut->series);
        int place = group - outer * (uint)cut->series.by;
        constant Zone *zone = IN_GRID(Zone, cut->zones);
        while (place >= (int)zone->stop)
            zone++;
        int tile = (place - (int)zone->first) * (int)cut->batch;
        long index = operand->is_source ? zone->source : zone->start;
        long step = operand->is_source ? zone->step : cut->extent;
        series.corner += (index + tile * step) * operand->strides[c];
        series.kind = series.kind * (int)cut->patterns + (int)zone->pattern;
        if (cut->batch != 1) {
            series.step = step * operand->strides[c];
            series.count = min((int)cut->batch, (int)zone->tiles - tile);
        }
        group = outer;
    }
    return series;
}

// For a piece at an end of its operand: the bytes that lie inside.
static void load_bytes(local uchar *to, global const uchar *low, long length, long at)
{
#pragma unroll 1
    for (int b = 0; b < PIECE; b++)
        if ((ulong)(at + b) < (ulong)length)
            to[b] = low[at + b];
}

// Transposes of matrices, in aligned words on both sides however their rows are aligned.
//
// A work-group loads a tile's rows, turns squares of words in registers, and puts them into columns
// in local memory. Of each column it stores the sectors that end in the tile. For that it also loads
// the `overlap` rows before the tile, so no sector is written by two groups.

#include "gaps.cl"

#define GROUP 256
#define MOST_ROWS 512
#define SHORT_ROW 128
#define LANES ((int)sizeof(Word) / SIZE)
#define SECTOR_LANES (SECTOR / SIZE)

typedef WORD Word;

// The axes of the columns, of the rows or of the matrices, innermost first.
typedef struct {
    long rank;
    struct { Divider extent; long stride, out_stride; } axes[MAX_RANK - 2];
} Side;

// With `joins`, a column's first sector also has the end of the column before it. A row has `loaders`
// work-items and a column `storers`. In local memory, a column has `pitch` words.
typedef struct {
    long offset, out_offset, source_end, width, height, joins, has_ends;
    long tile_width, tile_height, overlap, loaded_rows, pitch, runs_down;
    Divider fast, slow, loaders, storers;
    Side columns, rows, matrices;
} Plan;

// A sector starts at element `at` of the output and `place` of the tile. Of the elements from there
// on, the tile writes those from `first` to `stop`.
typedef struct { int at, place, first, stop; } Column;
// The same for whole words, to be read in one go: `at`, and then `place`, their count and the first.
typedef uint2 Words;

// The source's and the output's offset of a side's element `number`.
static long2 offsets_of(const Side *side, uint number)
{
    long2 at = 0;
    EACH(a, MAX_RANK - 2) {
        if (a >= (int)side->rank)
            break;
        uint i = remainder_of(number, side->axes[a].extent);
        at += (long)i * (long2)(side->axes[a].stride, side->axes[a].out_stride);
        number = divide(number, side->axes[a].extent);
    }
    return at;
}

// Rows beyond the matrix are loaded as its nearest.
static int row_offset(const Plan *plan, int y)
{
    int height = plan->height, is_joined = plan->joins && y < 0;
    return offsets_of(&plan->rows, clamp(y + is_joined * height, 0, height - 1)).x - is_joined;
}

static Column column_of(const Plan *plan, int matrix, int2 corner, uint x)
{
    int start = matrix + offsets_of(&plan->columns, corner.x + x).y, lead = start & (SECTOR_LANES - 1);
    int first = lead, stop = lead + (int)plan->height;
    if (plan->joins) {
        Divider joined = plan->columns.axes[0].extent;
        int number = remainder_of(corner.x + x, joined);
        first = number > 0 ? 0 : first;
        stop = number + 1 < (int)joined.by ? stop & -SECTOR_LANES : stop;
    }
    // A word's columns lie apart, so that a row's work-items put theirs into different banks.
    int line = x % LANES * (int)plan->loaders.by + x / LANES;
    int place = line * (int)plan->pitch * LANES + (int)plan->overlap - lead;
    stop = clamp(stop - corner.y, 0, (int)plan->tile_height);
    return (Column){start - lead + corner.y, place, clamp(first - corner.y, 0, stop), stop};
}

// A word of each of LANES rows becomes a word in each of as many columns.
static void put_square(local Word *to, int apart, const Word *rows)
{
    Word square[LANES];
    EACH(y, LANES) square[y] = rows[y];
    UNROLLED for (int side = LANES / 2; side > 0; side /= 2) {
        uint bits = 8 * SIZE * side, low = bits == 8 ? 0x00ff00ff : 0x0000ffff;
        EACH(y, LANES) if (!(y & side)) {
            uint upper = square[y], lower = square[y + side];
            square[y] = (upper & low) | (lower << bits & ~low);
            square[y + side] = (upper >> bits & low) | (lower & ~low);
        }
    }
    EACH(x, LANES) to[x * apart] = square[x];
}

// The same word of BATCH rows. The source has `left` elements.
static void load_words(local Word *to, int apart, global const ELEMENT *source,
                       local const int *rows, int left)
{
    uint starts[BATCH];
    int last = 0;
    EACH(b, BATCH) last = max(last, (int)(starts[b] = rows[b]));
    if (last + 2 * LANES > left || (uintptr_t)source % sizeof(Word)) {
#pragma unroll 1
        for (int b = 0; b < BATCH; b++)
            EACH(x, LANES) if (rows[b] + x < left)
                ((local ELEMENT *)(to + x * apart))[b] = source[rows[b] + x];
        return;
    }
    Word loaded[BATCH], next[BATCH];
    EACH(b, BATCH) {
        global const Word *from = (global const Word *)source + starts[b] / LANES;
        loaded[b] = from[0];
        next[b] = SHIFTS ? from[1] : 0;
    }
    AFTER_ALL_LOADS;
    if (SHIFTS)
        EACH(b, BATCH) loaded[b] = shifted(loaded[b], next[b], starts[b] % LANES * SIZE);
    EACH(b, BATCH / LANES) put_square(to + b, apart, loaded + b * LANES);
}

static void store_elements(global ELEMENT *out, local const Word *tile, Column column, int first, int stop)
{
#pragma unroll 1
    for (int y = max(first, column.first); y < min(stop, column.stop); y++)
        out[column.at + y] = ((local const ELEMENT *)tile)[column.place + y];
}

// A work-item's word of each of its columns. Only with `has_ends` may some not be the tile's.
static void store_words(global ELEMENT *out, local const Word *tile, local const Words *columns,
                        int width, Divider storers, bool has_ends)
{
    uint own = remainder_of(get_local_id(0), storers);
    int x = divide(get_local_id(0), storers), at_once = divide(GROUP, storers);
    if (x >= at_once)
        return;
#if ON_GPU  // PoCL 3.1 miscompiles the unrolled loop
#pragma unroll 4
#endif
    for (; x < width; x += at_once) {
        Words words = columns[x];
        uint place = words.y >> 16, count = words.y >> 8 & 255, first = words.y & 255;
        local const Word *from = tile + own + place / LANES;
        Word word = LANES > 1 ? shifted(from[0], from[1], place % LANES * SIZE) : from[0];
        if (!has_ends || own - first < count)
            *(global Word *)(out + own * LANES + words.x) = word;
    }
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void words(global ELEMENT *restrict out, global const ELEMENT *restrict source, Plan plan)
{
    local Word tile[TILE_WORDS];
    local int rows[MOST_ROWS] __attribute__((aligned(16)));
    local Words columns[GROUP];
    int item = get_local_id(0);
    uint number = get_group_id(0), line = divide(number, plan.fast);
    int2 at = (int2)(remainder_of(number, plan.fast), remainder_of(line, plan.slow));
    int2 corner = (plan.runs_down ? at.yx : at) * (int2)(plan.tile_width, plan.tile_height);
    int width = min((int)plan.width - corner.x, (int)plan.tile_width);

    // Offsets count from a word of the source and a sector of the output, so they fit an int.
    long2 matrix = offsets_of(&plan.matrices, divide(line, plan.slow));
    matrix += (long2)(plan.offset, plan.out_offset);
    long2 base = matrix & -(long2)(LANES, SECTOR_LANES);
    int2 lead = convert_int2(matrix - base);
    source += base.x;
    out += base.y;
    // A buffer over host memory may start on any element.
    bool stores_words = (uintptr_t)out % sizeof(Word) == 0;

#pragma unroll 1
    for (int y = item; y < (int)plan.loaded_rows; y += GROUP) {
        int row = rows[y] = lead.x + corner.x + row_offset(&plan, corner.y + y - (int)plan.overlap);
        if (SHIFTS && width * SIZE < SHORT_ROW)
            FETCH(source + row);
    }
    // The last work-items have the fewest rows.
    int x = GROUP - 1 - item;
    Column column = {0};
    int2 whole = 0;
    if (x < width) {
        column = column_of(&plan, lead.y, corner, x);
        if (stores_words)
            whole = (int2)(column.first + LANES - 1, column.stop) / LANES;
        whole.y = max(whole.x, whole.y);
        columns[x] = (Words)(column.at, (uint)column.place << 16 | (whole.y - whole.x) << 8 | whole.x);
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    int own = remainder_of(item, plan.loaders), y = divide(item, plan.loaders) * BATCH;
    int at_once = divide(GROUP, plan.loaders) * BATCH, pitch = plan.pitch;
    int left = min(plan.source_end - base.x, (long)INT_MAX) - own * LANES;
    if (y < at_once && own * LANES < width)
#pragma unroll 1
        for (; y < (int)plan.loaded_rows; y += at_once)
            load_words(tile + own * pitch + (uint)y / LANES, (int)plan.loaders.by * pitch,
                       source + own * LANES, rows + y, left);
    barrier(CLK_LOCAL_MEM_FENCE);

    store_elements(out, tile, column, 0, whole.x * LANES);
    store_elements(out, tile, column, whole.y * LANES, column.stop);
    bool is_inside = corner.y > 0 && corner.y + (int)plan.tile_height <= (int)plan.height - SECTOR_LANES;
    if (stores_words && (is_inside || !plan.has_ends))
        store_words(out, tile, columns, width, plan.storers, false);
    else
        store_words(out, tile, columns, width, plan.storers, true);
}

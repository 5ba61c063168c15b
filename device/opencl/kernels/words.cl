// Large transposes of bytes, in whole words on both sides.
//
// A work-group loads a word of each row for each work-item of a warp, transposes squares of four
// words in registers, and stores the columns. It loads ROWS bytes of each column, and writes the
// sectors that start in the first OWNED, so that no sector is written by two groups.

#define GROUP 256
#define WORD 4
#define WARP 32
#define WARPS (GROUP / WARP)
#define SECTOR 32
#define COLUMNS (WARP * WORD)
#define ROWS GROUP
#define OWNED (ROWS - SECTOR)
// The rows that a warp loads at once.
#define BATCH 16
// A spare word after each column puts the columns in different banks.
#define PITCH (ROWS / WORD + 1)

// The axes of the columns, of the rows and of the matrices, each innermost first. Groups run along
// the side that has fewer of them.
typedef struct { Divider extent; long stride, out_stride; } Step;
typedef struct {
    long offset, out_offset, length, width, height;
    long first_row_axis, first_matrix_axis, rank, runs_down;
    Divider fast, slow;
    Step axes[MAX_RANK];
} Plan;

// The source's and the output's offset of element `number` of the axes from `first` to `stop`.
static long2 offsets_of(const Plan *plan, int first, int stop, uint number)
{
    long2 at = 0;
    UNROLLED
    for (int a = 0; a < MAX_RANK; a++) {
        if (a >= first && a < stop) {
            Step axis = plan->axes[a];
            at += (long)remainder_of(number, axis.extent) * (long2)(axis.stride, axis.out_stride);
            number = divide(number, axis.extent);
        }
    }
    return at;
}

static uint word_at(global const uchar *from)
{
    uint lead = (uint)(uintptr_t)from % WORD;
    global const uint *words = (global const uint *)(from - lead);
    return shifted(words[0], words[1], lead);
}

static uint word_near_an_end(global const uchar *source, long at, long length)
{
    uint word = 0;
#pragma unroll 1
    for (int b = 0; b < min(length - at, (long)WORD); b++)
        word |= (uint)source[at + b] << 8 * b;
    return word;
}

static local uint *column_of(local uint *words, int x)
{
    return words + (x % WORD * WARP + x / WORD) * PITCH;
}

// Two rows interleaved: their columns 0 and 2, and then 1 and 3.
static uint2 paired(uint upper, uint lower)
{
    return (uint2)((upper & 0x00ff00ff) | (lower << 8 & 0xff00ff00),
                   (upper >> 8 & 0x00ff00ff) | (lower & 0xff00ff00));
}

// A work-item's words of four rows from `y` on become a word in each of its four columns.
static void put(local uint *words, int y, const uint *rows)
{
    local uint *to = words + get_local_id(0) % WARP * PITCH + y / WORD;
    uint2 upper = paired(rows[0], rows[1]), lower = paired(rows[2], rows[3]);
    uint4 columns = (uint4)((upper & 0xffff) | lower << 16, upper >> 16 | (lower & 0xffff0000));
    to[0] = columns.x;
    to[WARP * PITCH] = columns.y;
    to[2 * WARP * PITCH] = columns.z;
    to[3 * WARP * PITCH] = columns.w;
}

static void store_words(global uchar *to, local const uint *column, int left)
{
    int own = get_local_id(0) % WARP * WORD, lead = -(uint)(uintptr_t)to % SECTOR;
    local const uint *from = column + (uint)(lead + own) / WORD;
    UNROLLED
    for (int at = 0; at < OWNED; at += WARP * WORD) {
        if (own + at < OWNED && lead + own + at + WORD <= left)
            *(global uint *)(to + lead + own + at) =
                shifted(from[at / WORD], from[at / WORD + 1], (uint)lead % WORD);
    }
}

// The bytes of a column before its first whole sector, and after its last whole word.
static void store_ends(global uchar *to, local const uchar *column, int left, bool has_head)
{
    int b = get_local_id(0) % WARP, lead = -(uint)(uintptr_t)to % SECTOR;
    int tail = lead + ((left - lead) & -WORD) + b;
    if (has_head && b < min(lead, left))
        to[b] = column[b];
    if (tail >= lead && tail < min(left, lead + OWNED))
        to[tail] = column[tail];
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void words(global uchar *restrict out, global const uchar *restrict source, Plan plan)
{
    local uint words[COLUMNS * PITCH];
    local long row_offsets[ROWS], column_offsets[COLUMNS];
    local int is_near_an_end;
    int item = get_local_id(0), own = item % WARP * WORD, warp = item / WARP;
    uint number = get_group_id(0), line = divide(number, plan.fast);
    uint2 tile = (uint2)(remainder_of(number, plan.fast), remainder_of(line, plan.slow));
    int2 corner = as_int2(plan.runs_down ? tile.yx : tile) * (int2)(COLUMNS, OWNED);
    int columns = min((int)plan.width - corner.x, COLUMNS);
    int left = min((int)plan.height - corner.y, ROWS);
    source += plan.offset;

    if (item == 0)
        is_near_an_end = false;
    barrier(CLK_LOCAL_MEM_FENCE);
    // Rows past the last start again at the first, so they lie inside too.
    long2 matrix = offsets_of(&plan, plan.first_matrix_axis, plan.rank, divide(line, plan.slow));
    long row = offsets_of(&plan, plan.first_row_axis, plan.first_matrix_axis, corner.y + item).x;
    row_offsets[item] = row += matrix.x + corner.x;
    if (row < WORD || row + COLUMNS + WORD > plan.length)
        atomic_or(&is_near_an_end, true);
    if (item < COLUMNS) {
        long column = offsets_of(&plan, 0, plan.first_row_axis, corner.x + item).y;
        column_offsets[item] = plan.out_offset + matrix.y + corner.y + column;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    if (is_near_an_end) {
#pragma unroll 1
        for (int y = warp * WORD; y < left; y += WARPS * WORD) {
            uint rows[WORD];
            UNROLLED
            for (int r = 0; r < WORD; r++)
                rows[r] = word_near_an_end(source, row_offsets[y + r] + own, plan.length);
            put(words, y, rows);
        }
    } else {
#pragma unroll 1
        for (int y = warp * BATCH; y < left; y += WARPS * BATCH) {
            uint rows[BATCH];
            UNROLLED
            for (int r = 0; r < BATCH; r++)
                rows[r] = word_at(source + own + row_offsets[y + r]);
            UNROLLED
            for (int r = 0; r < BATCH; r += WORD)
                put(words, y + r, rows + r);
        }
    }
    barrier(CLK_LOCAL_MEM_FENCE);

#pragma unroll 4
    for (int x = warp; x < columns; x += WARPS)
        store_words(out + column_offsets[x], column_of(words, x), left);
    if (corner.y == 0 || left < ROWS) {
#pragma unroll 1
        for (int x = warp; x < columns; x += WARPS)
            store_ends(out + column_offsets[x], (local uchar *)column_of(words, x), left, !corner.y);
    }
}

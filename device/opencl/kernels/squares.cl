// A transpose by the element through local memory, with indices or without.
//
// The iteration space is a matrix. The source is contiguous along its rows and the output along its
// columns, and an element's address in either is the sum of its row's and its column's.

#include "gaps.cl"
#include "index_walk.cl"

#define GROUP 256
#define AT_ONCE (GROUP / SIDE)
#define BATCH (SIDE / AT_ONCE < 16 ? SIDE / AT_ONCE : 16)
// With one spare word in each row, a column lies in different banks.
#define PITCH (SIDE + (SIZE < 4 ? 4 / SIZE : 1))
#define NOWHERE LONG_MIN

// Squares run along the side that has fewer of them, so that all neighbours are close in time.
// The indices vary along the rows or along the columns, and only that walk has an index size.
typedef struct {
    long width, height, runs_down;
    Divider squares;
    Gaps gaps;
    IndexWalk columns, rows;
} Plan;

// The addresses of the square's columns, and then of its rows.
typedef struct { long source[2 * SIDE], out[2 * SIDE]; ELEMENT elements[SIDE * PITCH]; } Square;

// The source's and the output's address of a row or a column.
static long2 line_of(const IndexWalk *walk, global const int *indices, uint line, uint count)
{
    if (line >= count)
        return NOWHERE;
    Addresses at = addresses_of(walk, line);
    Place place = walk->index_size ? place_of(walk, indices, at)
                                   : sides_of(walk, at.picked, at.table, true);
    bool is_written = place.inside || !walk->scatters;
    return (long2)(place.inside ? place.source : NOWHERE, is_written ? place.out : NOWHERE);
}

static void load_square(local Square *square, global const ELEMENT *source)
{
    int x = get_local_id(0) % SIDE;
    long column = square->source[x];
#pragma unroll 1
    for (int y = get_local_id(0) / SIDE; y < SIDE; y += BATCH * AT_ONCE) {
        ELEMENT loaded[BATCH];
        UNROLLED
        for (int b = 0; b < BATCH; b++) {
            long row = square->source[SIDE + y + b * AT_ONCE];
            loaded[b] = column != NOWHERE && row != NOWHERE ? source[column + row] : 0;
        }
        UNROLLED
        for (int b = 0; b < BATCH; b++)
            square->elements[(y + b * AT_ONCE) * PITCH + x] = loaded[b];
    }
}

static void store_square(local const Square *square, global ELEMENT *out, bool fetches, Ends ends)
{
    int y = get_local_id(0) % SIDE;
    long row = square->out[SIDE + y];
#pragma unroll 4
    for (int x = get_local_id(0) / SIDE; x < SIDE; x += AT_ONCE) {
        long column = square->out[x];
        if (column != NOWHERE && row != NOWHERE) {
            if (fetches)
                fetch_ends(out + (column + row), ends);
            out[column + row] = square->elements[y * PITCH + x];
        }
    }
}

kernel __attribute__((reqd_work_group_size(GROUP, 1, 1)))
void squares(global ELEMENT *restrict out, global const ELEMENT *restrict source,
             global const int *restrict indices, Plan plan)
{
    local Square square;
    uint item = get_local_id(0), number = get_group_id(0);
    uint2 corner = (uint2)(remainder_of(number, plan.squares), divide(number, plan.squares)) * SIDE;
    uint2 at = (plan.runs_down ? corner.yx : corner) + item % SIDE;
    if (item < 2 * SIDE) {
        long2 line = item < SIDE ? line_of(&plan.columns, indices, at.x, plan.width)
                                 : line_of(&plan.rows, indices, at.y, plan.height);
        square.source[item] = line.x;
        square.out[item] = line.y;
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    load_square(&square, source);
    barrier(CLK_LOCAL_MEM_FENCE);
    store_square(&square, out, plan.gaps.fetches, ends_of(plan.gaps, at.y));
}

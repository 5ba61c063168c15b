// One row in aligned 16-byte pieces, for pieces.cl and joined.cl.
//
// A row has `slots` work-items. Each stores up to BATCH pieces of the straight run, and takes its
// share of the loose elements: the borders, and the run's unaligned ends. So no work-item waits
// while a neighbour handles a row's end alone.

#include "gaps.cl"

#define LANES (16 / SIZE)

static uint converted(TABLE_PARAMETER uint word)
{
#if LOOKUP
    uint result = 0;
#pragma unroll
    for (int bit = 0; bit < 32; bit += 8 * SIZE)
        result |= (uint)table[(ELEMENT)(word >> bit)] << bit;
    return result;
#else
    return word;
#endif
}

static uint4 repeated(ELEMENT value)
{
    return as_uint4((ulong2)(value * (ULONG_MAX / (ELEMENT)-1)));
}

static void move_row(global ELEMENT *restrict out, global const ELEMENT *restrict source,
                     TABLE_PARAMETER Place place, const Row *row, int mode, ELEMENT value,
                     int slot, int slots, bool fetches)
{
    int start = row->start, stop = row->stop;
    long run = place.source - (int)row->before * (int)row->unit.by;
    // Alignment is read from the pointers: a buffer over host memory may start on any element.
    int first = start + (-(uint)(uintptr_t)(out + place.out + start) & 15) / SIZE;
    // A misaligned source is read as whole words. They may begin before the run, but neither
    // before the allocation nor end after the run.
    uint skew = SIZE < 4 ? (uint)(uintptr_t)(source + run + first) & 3 : 0;
    if (SIZE < 4 && (run + first) * SIZE < skew)
        first += LANES;
    int overhang = skew ? (4 - (int)skew) / SIZE : 0;
    int pieces = (uint)max(stop - overhang - first, 0) / LANES;
    global const uint *words = (global const uint *)((global const uchar *)(source + run + first) - skew);

    uint loaded[BATCH][5] = {{0}};
#pragma unroll
    for (int b = 0; b < BATCH; b++) {
        int piece = slot + b * slots;
        if (piece < pieces && place.inside) {
#pragma unroll
            for (int w = 0; w < 4; w++)
                loaded[b][w] = words[4 * piece + w];
            if (skew)
                loaded[b][4] = words[4 * piece + 4];
        }
    }

    if (fetches) {
        fetch_ends(out + place.out, (Ends){!slot, false});
        fetch_ends(out + place.out + row->length - 1, (Ends){false, !slot});
    }

    int covered = pieces * LANES;
#pragma unroll 1
    for (int loose = slot; loose < (int)row->length - covered; loose += slots) {
        int x = loose < first ? loose : loose + covered;
        bool in_run = x >= start && x < stop;
        ELEMENT element = value;
        if (place.inside && (in_run || mode != CONSTANT))
            element = CONVERT(source[in_run ? run + x : place.source + border_column(row, x, mode)]);
        out[place.out + x] = element;
    }

#pragma unroll
    for (int b = 0; b < BATCH; b++) {
        int piece = slot + b * slots;
        if (piece < pieces) {
            uint4 moved = (uint4)(converted(TABLE_ARGUMENT shifted(loaded[b][0], loaded[b][1], skew)),
                                  converted(TABLE_ARGUMENT shifted(loaded[b][1], loaded[b][2], skew)),
                                  converted(TABLE_ARGUMENT shifted(loaded[b][2], loaded[b][3], skew)),
                                  converted(TABLE_ARGUMENT shifted(loaded[b][3], loaded[b][4], skew)));
            ((global uint4 *)(out + place.out + first))[piece] = place.inside ? moved : repeated(value);
        }
    }
}

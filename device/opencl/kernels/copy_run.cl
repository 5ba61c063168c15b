// A straight run of elements on a CPU, in the widest moves that fit.

#define FROM_SPACE global
#include "stream.cl"

// The parts of lines at the ends of a run this long cost little.
#define LONG_RUN_BYTES 512
#define MOST_FETCHED_BYTES 2048

typedef PACKED(uint8) Wide;
typedef PACKED(ulong) Slim;

// Copies in steps of one `Step`. The last step overlaps the one before, so there is no tail.
#define COPY_IN_STEPS(Step)                                                           \
    for (int x = 0; x < count - (int)sizeof(Step) / SIZE; x += sizeof(Step) / SIZE)   \
        ((global Step *)(to + x))->bits = ((global const Step *)(from + x))->bits;    \
    ((global Step *)(to + count))[-1].bits = ((global const Step *)(from + count))[-1].bits;

static void copy_strided(global ELEMENT *restrict to, long out_step,
                         global const ELEMENT *restrict from, long step, TABLE_PARAMETER int count)
{
    for (int x = 0; x < count; x++)
        to[x * out_step] = CONVERT(from[x * step]);
}

static bool goes_in_lines(global ELEMENT *to, long count)
{
    return !LOOKUP && (count * SIZE >= LONG_RUN_BYTES || !INTO_LINE((uintptr_t)to | count * SIZE));
}

static void fetch_lines(global const ELEMENT *from, int count)
{
#pragma unroll 1
    for (int x = 0; x < count; x += CACHE_LINE / SIZE)
        PREFETCH_NEAR(from + x);
}

// Fetches the start and the end of a run that is soon to be used. The processor foresees the rest.
static void fetch_run(global const ELEMENT *from, int count)
{
    fetch_lines(from, min(count, MOST_FETCHED_BYTES / SIZE));
    PREFETCH_NEAR(from + count - 1);
}

// The same for a run to be written, but without the lines that will be streamed.
static void fetch_output(global ELEMENT *to, int count, bool streams)
{
    if (streams && goes_in_lines(to, count))
        fetch_part_lines((global uchar *)to, count * SIZE);
    else
        fetch_run(to, count);
}

__attribute__((always_inline))
static void copy_run(global ELEMENT *to, global const ELEMENT *from, TABLE_PARAMETER int count,
                     bool streams)
{
    if (goes_in_lines(to, count)) {
        write_lines((global uchar *)to, (global const uchar *)from, (long)count * SIZE, streams);
    } else if (!LOOKUP && count * SIZE >= (int)sizeof(Wide)) {
        COPY_IN_STEPS(Wide)
    } else if (!LOOKUP && count * SIZE >= (int)sizeof(Slim)) {
        COPY_IN_STEPS(Slim)
    } else {
        copy_strided(to, 1, from, 1, TABLE_ARGUMENT count);
    }
}

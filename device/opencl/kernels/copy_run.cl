// A straight run of elements on a CPU, in the widest moves that fit.

// Packed, so that these move at any alignment.
typedef struct __attribute__((packed)) { uint8 bits; } Wide;
typedef struct __attribute__((packed)) { ulong bits; } Slim;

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

static void copy_run(global ELEMENT *restrict to, global const ELEMENT *restrict from,
                     TABLE_PARAMETER int count)
{
    if (!LOOKUP && count * SIZE >= (int)sizeof(Wide)) {
        COPY_IN_STEPS(Wide)
    } else if (!LOOKUP && count * SIZE >= (int)sizeof(Slim)) {
        COPY_IN_STEPS(Slim)
    } else {
        copy_strided(to, 1, from, 1, TABLE_ARGUMENT count);
    }
}

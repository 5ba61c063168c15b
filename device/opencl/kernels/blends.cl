// Short rows for a CPU, in bytes. The output repeats with a period. Each 32-byte piece of it
// starts as the constant, and takes bytes from one load after another.

// Packed, so that these move at any alignment.
typedef struct __attribute__((packed)) { uint8 words; } Piece;
typedef struct __attribute__((packed)) { uint8 taken; int source, offset, is_last; } Term;

typedef struct {
    long periods, batch, pieces, terms, out_offset, value, sources;
    Line lines[MOST_SOURCES];
} Plan;

kernel void blends(global uchar *restrict out, SOURCE_PARAMETERS, global const Term *restrict table,
                   Plan plan)
{
    long first = get_global_id(0) * plan.batch;
    long count = min(plan.batch, plan.periods - first);
    global const uchar *from[MOST_SOURCES];
    for (int s = 0; s < plan.sources; s++)
        from[s] = SOURCE(s) + plan.lines[s].offset + first * plan.lines[s].pitch;
    global Piece *to = (global Piece *)(out + plan.out_offset) + first * plan.pieces;
    uint8 value = as_uint8((long4)plan.value);

    for (long period = 0; period < count; period++) {
        uint8 words = value;
        for (global const Term *term = table; term < table + plan.terms; term++) {
            uint8 loaded = ((global const Piece *)(from[term->source] + term->offset))->words;
            words = (words & ~term->taken) | (loaded & term->taken);
            if (term->is_last) {
                (to++)->words = words;
                words = value;
            }
        }
#pragma unroll 1
        for (int s = 0; s < plan.sources; s++)
            from[s] += plan.lines[s].pitch;
    }
}

// Short rows for a CPU, in bytes. The output repeats with a period. Each 16-byte piece of it
// starts as the constant, and takes bytes from `terms` loads.

typedef struct { uchar16 order, taken; int source, offset; } Term;

typedef struct {
    long periods, batch, pieces, terms, out_offset, value, sources;
    Line lines[MOST_SOURCES];
} Plan;

// Packed, so that it moves at any alignment.
typedef struct __attribute__((packed)) { uchar16 bytes; } Piece;

kernel void shuffles(global uchar *restrict out, SOURCE_PARAMETERS, global const Term *restrict table,
                     Plan plan)
{
    long first = get_global_id(0) * plan.batch;
    long count = min(plan.batch, plan.periods - first);
    global const uchar *from[] = SOURCES;
    for (int s = 0; s < plan.sources; s++)
        from[s] += plan.lines[s].offset + first * plan.lines[s].pitch;
    global Piece *to = (global Piece *)(out + plan.out_offset) + first * plan.pieces;
    uchar16 value = as_uchar16((long2)plan.value);

    for (long period = 0; period < count; period++) {
        global const Term *term = table;
        for (long piece = 0; piece < plan.pieces; piece++) {
            uchar16 bytes = value;
#pragma unroll 1
            for (long t = 0; t < plan.terms; t++, term++) {
                uchar16 loaded = ((global const Piece *)(from[term->source] + term->offset))->bytes;
                bytes = bitselect(bytes, shuffle(loaded, term->order), term->taken);
            }
            (to++)->bytes = bytes;
        }
        for (int s = 0; s < plan.sources; s++)
            from[s] += plan.lines[s].pitch;
    }
}

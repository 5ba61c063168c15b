// Runs of bytes on a CPU, in whole cache lines that may go past the cache. The processor then does
// not read each line before it overwrites it. The runs are read from FROM_SPACE.

#define STORE(words, to) (*(to) = (words))
#if defined(__clang__) && defined(__x86_64__)
#define STREAM __builtin_nontemporal_store
// Streamed lines are not ordered with other stores until this.
#define END_STREAMS __builtin_ia32_sfence
#else
#define STREAM STORE
#define END_STREAMS()
#endif

#define INTO_LINE(address) ((int)(uintptr_t)(address) & (CACHE_LINE - 1))

// Packed, so that it moves at any alignment.
#define PACKED(Type) struct __attribute__((packed)) { Type bits; }
typedef PACKED(uint16) WholeLine;

// The lines that a run fills only in part.
static void fetch_part_lines(global uchar *to, int count)
{
    if (INTO_LINE(to))
        PREFETCH(to);
    if (INTO_LINE(to + count))
        PREFETCH(to + count);
}

// One move from each end, which overlap.
#define FROM_BOTH_ENDS(Type) {                                                                   \
    typedef PACKED(Type) Part;                                                                   \
    ((global Part *)to)->bits = ((FROM_SPACE const Part *)from)->bits;                           \
    ((global Part *)(to + count))[-1].bits = ((FROM_SPACE const Part *)(from + count))[-1].bits; \
}

// Less than a line, and not a byte more: an ordinary store would draw a streamed line back in.
__attribute__((always_inline))
static void write_part(global uchar *to, FROM_SPACE const uchar *from, int count)
{
    if (count & 32) FROM_BOTH_ENDS(uint8)
    else if (count & 16) FROM_BOTH_ENDS(uint4)
    else if (count & 8) FROM_BOTH_ENDS(ulong)
    else if (count & 4) FROM_BOTH_ENDS(uint)
    else if (count & 2) FROM_BOTH_ENDS(ushort)
    else if (count) *to = *from;
}

#define EACH_LINE(PUT) \
    _Pragma("unroll 1") for (int l = 0; l < lines; l++) PUT(read[l].bits, line + l);

__attribute__((always_inline))
static void write_lines(global uchar *to, FROM_SPACE const uchar *from, long count, bool streams)
{
    int head = count < CACHE_LINE ? 0 : INTO_LINE(-(uintptr_t)to);
    int lines = (count - head) / CACHE_LINE;
    global uint16 *line = (global uint16 *)(to + head);
    FROM_SPACE const WholeLine *read = (FROM_SPACE const WholeLine *)(from + head);
    write_part(to, from, head);
    if (streams)
        EACH_LINE(STREAM)
    else
        EACH_LINE(STORE)
    write_part((global uchar *)(line + lines), (FROM_SPACE const uchar *)(read + lines),
               (count - head) % CACHE_LINE);
}

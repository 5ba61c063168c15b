// Outputs with gaps. Memory is written in whole sectors, so the rest of one that is written in part
// has to be read. Asked for before the write, that takes much less time than when the cache evicts it.

#define SECTOR 32

// NVIDIA's prefetch() does nothing.
#if PTX
#define FETCH(address) asm volatile("prefetch.global.L2 [%0];" : : "l"(address))
#else
#define FETCH(address) ((void)0)
#endif

// Whether an element is the first and the last of a run between gaps.
typedef struct { bool is_first, is_last; } Ends;
// The output's elements, in the order of the walk, are runs of `run`. `fetches` says if it pays.
typedef struct { long fetches; Divider run; } Gaps;

static Ends ends_of(Gaps gaps, uint number)
{
    uint x = remainder_of(number, gaps.run);
    return (Ends){x == 0, x + 1 == (uint)gaps.run.by};
}

static void fetch_ends(global const ELEMENT *element, Ends ends)
{
    uint at = (uint)(uintptr_t)element % SECTOR;
    if (ends.is_first & (at != 0) | ends.is_last & (at != SECTOR - SIZE))
        FETCH(element);
}

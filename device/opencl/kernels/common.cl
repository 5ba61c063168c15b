// What every kernel shares; it is put in front of each of the other files.
//
// ELEMENT is the unsigned type of the element's size, so floats move as bits. INDEX is the type
// that folds are computed in. With LOOKUP, elements pass through a requantization table.
// The structs hold only longs, so the host packs them without knowing the device's padding.

#define SIZE ((int)sizeof(ELEMENT))
#define MAX_RANK 8
#define MOST_SOURCES 8
#define PASTE(a, b) a##b
#define VECTOR(type, lanes) PASTE(type, lanes)

#define TENSOR_PARAMETERS(T) \
    T *source0, T *source1, T *source2, T *source3, T *source4, T *source5, T *source6, T *source7
#define SOURCE_PARAMETERS TENSOR_PARAMETERS(global const ELEMENT)
// Not an array: a GPU would keep that in memory, and every work-item would pay for storing it.
#define SOURCE(s)                                                            \
    (s == 0 ? source0 : s == 1 ? source1 : s == 2 ? source2 : s == 3 ? source3 \
     : s == 4 ? source4 : s == 5 ? source5 : s == 6 ? source6 : source7)

#if LOOKUP
#define TABLE_PARAMETER global const ELEMENT *table,
#define TABLE_ARGUMENT table,
#define CONVERT(element) table[element]
#else
#define TABLE_PARAMETER
#define TABLE_ARGUMENT
#define CONVERT(element) (element)
#endif

// Unrolled, a GPU keeps arrays in registers, and reads a plan from the kernel's arguments without
// copying it. For a CPU that would only make the build slow.
#if ON_GPU
#define UNROLLED _Pragma("unroll")
#else
#define UNROLLED _Pragma("unroll 1")
#endif
#define EACH(i, count) UNROLLED for (int i = 0; i < (count); i++)

// To save registers, NVIDIA's compiler would use the first loads before it starts the others.
#if PTX
#define AFTER_ALL_LOADS mem_fence(CLK_LOCAL_MEM_FENCE)
#else
#define AFTER_ALL_LOADS
#endif

// PoCL's shuffle() takes the bytes one by one, and its prefetch() does nothing. The compiler's own
// are one instruction each.
#if defined(__clang__) && (defined(__x86_64__) || defined(__aarch64__))
#define SHUFFLE __builtin_shufflevector
#define PREFETCH(address) __builtin_prefetch((const void *)(uintptr_t)(address), 0, 2)
// Into the first-level cache. For rows that lie anywhere, Zen 5 gains nothing from a fetch into the second.
#define PREFETCH_NEAR(address) __builtin_prefetch((const void *)(uintptr_t)(address), 0, 3)
#else
#define SHUFFLE shuffle
#define PREFETCH(address)
#define PREFETCH_NEAR(address)
#endif
#define CACHE_LINE 64

enum { CONSTANT, REFLECT, SYMMETRIC, EDGE, WRAP };

typedef struct { long by, magic, shift; } Divider;

// Output index i reads source index i - before, folded into size.
typedef struct { Divider extent; long out_stride, size, stride, before; } Axis;

// A box of the output and where it reads. The axes run innermost first.
typedef struct { long out_offset, offset, mode, value, rank; Axis axes[MAX_RANK]; } Walk;

// An output row: the elements from start to stop are a straight run of the source.
// size and before count units, which are groups of elements that fold together.
typedef struct { long length, start, stop, size, before; Divider unit; } Row;

// A plane with its ring: the valid region is `rows` by `columns`, at (top, left).
typedef struct { long height, top, rows, y_stride, width, left, columns, x_stride; } Ring;

// Where a source's first period starts, and how far the next one is.
typedef struct { long offset, pitch; } Line;

// Element addresses. Where `inside` is 0 there is no source element: write the constant.
typedef struct { long out, source; int inside; } Place;

static uint divide(uint number, Divider divider)
{
    return (uint)((ulong)(2 * number) * (uint)divider.magic >> 32) >> (uint)divider.shift;
}

static uint remainder_of(uint number, Divider divider)
{
    return number - divide(number, divider) * (uint)divider.by;
}

// The word that starts `bytes` into `low`, on a little-endian device.
static uint shifted(uint low, uint high, uint bytes)
{
    return (uint)(((ulong)high << 32 | low) >> (8 * bytes));
}

// Maps j, which lies outside 0..n-1, into that range. Not for CONSTANT.
static INDEX fold(INDEX j, INDEX n, int mode)
{
    if (mode == EDGE || n == 1)
        return j < 0 ? 0 : n - 1;
    INDEX period = mode == WRAP ? n : mode == REFLECT ? 2 * n - 2 : 2 * n;
    // Division is slow, and nearly every amount stays within one period.
    if (j < -period || j >= 2 * period)
        j %= period;
    j += j < 0 ? period : j >= period ? -period : 0;
    return j < n ? j : period - j - (mode == SYMMETRIC);
}

// The addresses of the walk's element number `index`.
static Place locate(const Walk *walk, uint index)
{
    Place place = {walk->out_offset, walk->offset, 1};
    UNROLLED
    for (int a = 0; a < MAX_RANK; a++) {
        if (a >= (int)walk->rank)
            break;
        Axis axis = walk->axes[a];
        uint outer = divide(index, axis.extent);
        uint i = index - outer * (uint)axis.extent.by;
        INDEX j = (INDEX)i - (INDEX)axis.before;
        if (j < 0 || j >= (INDEX)axis.size) {
            if ((int)walk->mode == CONSTANT)
                place.inside = 0;
            else
                j = fold(j, axis.size, walk->mode);
        }
        place.out += i * axis.out_stride;
        place.source += j * axis.stride;
        index = outer;
    }
    return place;
}

// Where in the source row a border element x reads. Not for CONSTANT.
static int border_column(const Row *row, int x, int mode)
{
    int step = divide(x, row->unit);
    int folded = fold(step - (int)row->before, row->size, mode);
    return x + (folded - step) * (int)row->unit.by;
}

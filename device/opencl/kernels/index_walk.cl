// What the gather and scatter kernels share. A gather writes the picked view, and a scatter reads
// it. The table is the other view, in which an index counts in steps of `step`.

typedef struct { long picked, table, index; } Addresses;

// The axes run innermost first.
typedef struct {
    long scatters, index_size, extent, step;
    Addresses offsets;
    long rank;
    struct { Divider extent; Addresses strides; } axes[MAX_RANK];
} IndexWalk;

static Addresses advanced(Addresses at, Addresses strides, long count)
{
    return (Addresses){at.picked + count * strides.picked, at.table + count * strides.table,
                       at.index + count * strides.index};
}

// The addresses of the walk's element `number`.
static Addresses addresses_of(const IndexWalk *walk, uint number)
{
    Addresses at = walk->offsets;
    UNROLLED
    for (int a = 0; a < MAX_RANK; a++) {
        if (a >= (int)walk->rank)
            break;
        uint outer = divide(number, walk->axes[a].extent);
        uint i = number - outer * (uint)walk->axes[a].extent.by;
        at = advanced(at, walk->axes[a].strides, i);
        number = outer;
    }
    return at;
}

static Place sides_of(const IndexWalk *walk, long picked, long table, int inside)
{
    return walk->scatters ? (Place){table, picked, inside} : (Place){picked, table, inside};
}

// The host cannot look at the indices without waiting, so a bad one must do no harm here: where
// `inside` is 0, a gather writes zeros and a scatter nothing.
static Place place_of(const IndexWalk *walk, global const int *indices, Addresses at)
{
    long index = walk->index_size == 8 ? ((global const long *)indices)[at.index] : indices[at.index];
    if (index < 0)
        index += walk->extent;
    int is_valid = (ulong)index < (ulong)walk->extent;
    return sides_of(walk, at.picked, at.table + (is_valid ? index : 0) * walk->step, is_valid);
}

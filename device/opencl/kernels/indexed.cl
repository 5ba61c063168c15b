// Gather and scatter: one work-item for each element of the picked view, which a gather writes
// and a scatter reads. The table is the other view, in which an index counts in steps of `step`.

typedef struct { long picked, table, index; } Addresses;

// The axes run innermost first.
typedef struct {
    long count, scatters, index_size, extent, step;
    Addresses offsets;
    long rank;
    struct { Divider extent; Addresses strides; } axes[MAX_RANK];
} Plan;

kernel void indexed(global ELEMENT *out, global const ELEMENT *source, global const int *indices,
                    Plan plan)
{
    uint number = get_global_id(0);
    if (number >= plan.count)
        return;
    Addresses at = plan.offsets;
    // Unrolled on a GPU only, as in locate().
#if ON_GPU
#pragma unroll
#else
#pragma unroll 1
#endif
    for (int a = 0; a < MAX_RANK; a++) {
        if (a >= (int)plan.rank)
            break;
        uint outer = divide(number, plan.axes[a].extent);
        uint i = number - outer * (uint)plan.axes[a].extent.by;
        at.picked += i * plan.axes[a].strides.picked;
        at.table += i * plan.axes[a].strides.table;
        at.index += i * plan.axes[a].strides.index;
        number = outer;
    }

    long index = plan.index_size == 8 ? ((global const long *)indices)[at.index] : indices[at.index];
    if (index < 0)
        index += plan.extent;
    // The host cannot look at the indices without waiting, so a bad one must do no harm here.
    bool is_valid = index >= 0 && index < plan.extent;
    if (!plan.scatters)
        out[at.picked] = is_valid ? source[at.table + index * plan.step] : 0;
    else if (is_valid)
        out[at.table + index * plan.step] = source[at.picked];
}

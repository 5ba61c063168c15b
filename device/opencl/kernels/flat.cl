// A reshape between any two views: one work-item for each element, numbered in C order.

// The axes run innermost first.
typedef struct { long offset, rank; struct { long extent, stride; } axes[MAX_RANK]; } View;
typedef struct { long start, stop; View read, written; } Plan;

static long address(const View *view, long number)
{
    long at = view->offset;
#pragma unroll 1
    for (int a = 0; a < view->rank; a++) {
        at += number % view->axes[a].extent * view->axes[a].stride;
        number /= view->axes[a].extent;
    }
    return at;
}

kernel void flat(global ELEMENT *out, global const ELEMENT *source, Plan plan)
{
    long number = plan.start + get_global_id(0);
    if (number < plan.stop)
        out[address(&plan.written, number)] = source[address(&plan.read, number)];
}

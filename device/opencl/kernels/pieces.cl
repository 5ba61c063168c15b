// Rows of one source, with their borders, in aligned 16-byte pieces.

#include "piece_row.cl"

typedef struct { long count; Divider slots; long fetches; Row row; Walk walk; } Plan;

kernel void pieces(global ELEMENT *restrict out, global const ELEMENT *restrict source,
                   TABLE_PARAMETER Plan plan)
{
    uint index = get_global_id(0);
    if (index >= (uint)plan.count)
        return;
    uint row = divide(index, plan.slots);
    int slots = plan.slots.by;
    move_row(out, source, TABLE_ARGUMENT locate(&plan.walk, row), &plan.row, plan.walk.mode,
             plan.walk.value, index - row * slots, slots, plan.fetches);
}

// Matrices side by side, joined or split. A row of the whole has the slots of every part in turn.

#include "piece_row.cl"

typedef struct { long first_slot, slots, width, out_offset, out_pitch, offset, pitch; } Part;
typedef struct { long count; Divider slots; long splits, parts; Part part[MOST_SOURCES]; } Plan;

// No part is const: a split writes them, and a runtime may take a const buffer for unchanged.
kernel void joined(global ELEMENT *whole, TENSOR_PARAMETERS(global ELEMENT), Plan plan)
{
    uint index = get_global_id(0);
    if (index >= (uint)plan.count)
        return;
    uint y = divide(index, plan.slots);
    int slot = index - y * (uint)plan.slots.by;

    Part part = plan.part[0];
    global ELEMENT *tensor = source0;
#pragma unroll
    for (int p = 1; p < MOST_SOURCES; p++) {
        if (p >= (int)plan.parts || slot < (int)plan.part[p].first_slot)
            break;
        part = plan.part[p];
        tensor = SOURCE(p);
    }
    Place place = {part.out_offset + y * part.out_pitch, part.offset + y * part.pitch, 1};
    Row row = {.length = part.width, .stop = part.width};
    move_row(plan.splits ? tensor : whole, plan.splits ? whole : tensor, place, &row, CONSTANT, 0,
             slot - (int)part.first_slot, part.slots, false);
}

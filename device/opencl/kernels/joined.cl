// Rows of several sources side by side, in aligned 16-byte pieces.

#include "piece_row.cl"

typedef struct { long first_slot, slots, width, out_offset, offset, pitch; } Part;
typedef struct { long count; Divider slots; long out_pitch, parts; Part part[MOST_SOURCES]; } Plan;

kernel void joined(global ELEMENT *restrict out, SOURCE_PARAMETERS, Plan plan)
{
    uint index = get_global_id(0);
    if (index >= (uint)plan.count)
        return;
    uint y = divide(index, plan.slots);
    int slot = index - y * (uint)plan.slots.by;

    global const ELEMENT *source = source0;
    Part part = plan.part[0];
#pragma unroll
    for (int p = 1; p < MOST_SOURCES; p++) {
        if (p >= (int)plan.parts || slot < (int)plan.part[p].first_slot)
            break;
        part = plan.part[p];
        source = SOURCE(p);
    }
    Place place = {part.out_offset + y * plan.out_pitch, part.offset + y * part.pitch, 1};
    Row row = {.length = part.width, .stop = part.width};
    move_row(out, source, place, &row, CONSTANT, 0, slot - (int)part.first_slot, part.slots);
}

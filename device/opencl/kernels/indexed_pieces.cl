// Gathered and scattered rows, in aligned 16-byte pieces.

#include "index_walk.cl"
#include "piece_row.cl"

typedef struct { long count; Divider slots; long width, fetches; IndexWalk walk; } Plan;

kernel void indexed_pieces(global ELEMENT *restrict out, global const ELEMENT *restrict source,
                           global const int *restrict indices, Plan plan)
{
    uint number = get_global_id(0);
    if (number >= (uint)plan.count)
        return;
    uint y = divide(number, plan.slots);
    int slots = plan.slots.by;
    Place place = place_of(&plan.walk, indices, addresses_of(&plan.walk, y));
    Row row = {.length = plan.width, .stop = plan.width};
    if (place.inside || !plan.walk.scatters)
        move_row(out, source, place, &row, CONSTANT, 0, number - y * slots, slots, plan.fetches);
}

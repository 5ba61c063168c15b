// Rows for a CPU: a work-item writes one span of up to SPAN elements in each of `batch` rows.

#include "copy_run.cl"

// The row that is `ahead` rows on is fetched early, if that is not 0.
typedef struct { long streams, rows, batch, ahead, out_step, step; Divider spans; Row row; Walk walk; } Plan;

// Columns start to stop of a row. Unless it is `bent`, they read from `column` on by `direction`.
typedef struct { int start, stop, column, direction, bent; } Border;

static Border border_of(const Row *row, int mode, int start, int stop)
{
    Border border = {start, stop, 0, 0, 0};
    if (mode != CONSTANT && start < stop) {
        border.column = border_column(row, start, mode);
        int travel = border_column(row, stop - 1, mode) - border.column;
        border.direction = mode == EDGE ? 0 : mode == WRAP || travel > 0 ? 1 : -1;
        border.bent = row->unit.by > 1 || travel != border.direction * (stop - 1 - start);
    }
    return border;
}

static void write_border(global ELEMENT *restrict to, global const ELEMENT *restrict from,
                         const Plan *plan, int mode, Border border)
{
    if (mode == CONSTANT) {
        for (int x = border.start; x < border.stop; x++)
            to[x * plan->out_step] = plan->walk.value;
        return;
    }
    int column = border.column;
#pragma unroll 1
    for (int x = border.start; x < border.stop; x++, column += border.direction)
        to[x * plan->out_step] =
            from[(border.bent ? border_column(&plan->row, x, mode) : column) * plan->step];
}

kernel void rows(global ELEMENT *restrict out, global const ELEMENT *restrict source,
                 TABLE_PARAMETER Plan plan)
{
    uint block = divide(get_global_id(0), plan.spans);
    int left = (get_global_id(0) - block * plan.spans.by) * SPAN;
    int right = min(left + (long)SPAN, plan.row.length);
    int start = clamp((int)plan.row.start, left, right);
    int stop = clamp((int)plan.row.stop, left, right);
    long run = (start - plan.row.before * plan.row.unit.by) * plan.step;
    int mode = plan.walk.mode;
    Border before = border_of(&plan.row, mode, left, start);
    Border after = border_of(&plan.row, mode, stop, right);

    int last = min((block + 1) * plan.batch, plan.rows);
    for (int y = block * plan.batch; y < last; y++) {
        Place place = locate(&plan.walk, y);
        global ELEMENT *to = out + place.out;
        global const ELEMENT *from = source + place.source;
        if (!place.inside) {
            write_border(to, from, &plan, CONSTANT, (Border){left, right, 0, 0, 0});
            continue;
        }
        if (plan.ahead) {
            fetch_run(from + plan.ahead * plan.walk.axes[0].stride + run, stop - start);
            fetch_output(to + plan.ahead * plan.walk.axes[0].out_stride + start, stop - start, plan.streams);
        }
        write_border(to, from, &plan, mode, before);
        if (plan.out_step == 1 && plan.step == 1)
            copy_run(to + start, from + run, TABLE_ARGUMENT stop - start, plan.streams);
        else
            copy_strided(to + start * plan.out_step, plan.out_step, from + run, plan.step,
                         TABLE_ARGUMENT stop - start);
        write_border(to, from, &plan, mode, after);
    }
    END_STREAMS();
}

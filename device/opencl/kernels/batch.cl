// For the kernels that go by the element. A work-item finds one place, and moves up to BATCH
// elements from there on, which lie `steps` apart on one axis. The walk has only the first `steps`
// of that axis's `extent`, and `inner` work-items for each.

typedef struct { Divider inner, steps; long extent; } Batch;

#define EACH_OF(batch, left) \
    UNROLLED for (int b = 0; b < BATCH; b++) if (b * (int)(batch).steps.by < (left))

// How much of the axis lies at and after the first element of work-item `number`.
static int left_for(Batch batch, uint number)
{
    return (int)batch.extent - remainder_of(divide(number, batch.inner), batch.steps);
}

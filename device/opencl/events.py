"""The order of calls across queues, kept in the tensors' lists of events as pyopencl keeps it.

A call waits for the events of all its tensors, and leaves its own in all of them. So a write also
waits for earlier reads.
"""

from collections.abc import Callable, Sequence

import pyopencl as cl

from padcheck.device.tensor import Tensor

_DONE = cl.command_execution_status.COMPLETE


def in_order(
    queue: cl.CommandQueue,
    tensors: Sequence[Tensor],
    enqueue: Callable[[cl.CommandQueue, list[cl.Event]], cl.Event],
) -> cl.Event:
    """`enqueue` gets the events to wait for, and gives its own, which then stands for them."""
    lists, wait_for, is_shared = {}, [], False
    for tensor in tensors:
        if id(events := tensor.events) not in lists:  # views of one array share one list
            lists[id(events)] = events, (seen := events.copy())
            wait_for += seen
        if tensor.queue is not queue and tensor.queue not in (None, queue):
            tensor.queue.flush()  # as OpenCL wants before another queue waits for its events
            is_shared = True
    last = enqueue(queue, wait_for)
    for events, seen in lists.values():
        # Array.add_event might wait. One at a time, so that what another thread has added is kept.
        events.append(last)
        for event in seen:
            # Dropping the event of an unfinished host transfer would wait for that transfer.
            if type(event) is not cl.NannyEvent or event.command_execution_status == _DONE:
                try:  # noqa: SIM105 (suppress() is slow, and this is in every call)
                    events.remove(event)
                except ValueError:
                    pass
    if is_shared:
        queue.flush()
    return last

"""The order of calls across queues, kept in the tensors' lists of events as pyopencl keeps it.

A call waits for the events of all its tensors, and leaves its own in all of them. So a write also
waits for earlier reads.
"""

from collections.abc import Sequence
from typing import Any, TypeAlias

import pyopencl as cl

_DONE = cl.command_execution_status.COMPLETE
# For each tensor: its list of events, and what that held.
_Earlier: TypeAlias = list[tuple[list[cl.Event], list[cl.Event]]]


def events_before(
    queue: cl.CommandQueue, tensors: Sequence[Any]
) -> tuple[list[cl.Event], _Earlier, bool]:
    """What a call on these tensors or arrays must wait for, and whether any has another queue."""
    wait_for: list[cl.Event] = []
    earlier, is_shared = [], False
    for tensor in tensors:
        events, other = tensor.events, tensor.queue
        if (seen := events.copy()) != wait_for:  # the driver takes time for each
            wait_for += seen
        earlier.append((events, seen))
        if other is not queue and other not in (None, queue):
            other.flush()  # as OpenCL wants before another queue waits for its events
            is_shared = True
    return wait_for, earlier, is_shared


def replace_events(earlier: _Earlier, last: cl.Event) -> None:
    """The call's `last` event stands for those that it waited for."""
    for events, seen in earlier:
        if events and events[-1] is last:  # views of one array share one list
            continue
        # Array.add_event might wait. One at a time, so that what another thread has added is kept.
        events.append(last)
        for event in seen:
            # Dropping the event of an unfinished host transfer would wait for that transfer.
            if type(event) is not cl.NannyEvent or event.command_execution_status == _DONE:
                try:  # noqa: SIM105 (suppress() is slow, and this is in every call)
                    events.remove(event)
                except ValueError:
                    pass

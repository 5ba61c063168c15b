"""The order of calls across queues, kept in the tensors' lists of events as pyopencl keeps it.

A call waits for the events of all its tensors, and leaves its own in all of them. So a write also
waits for earlier reads.
"""

from collections.abc import Sequence

import pyopencl as cl

from padcheck.device.tensor import Tensor

_DONE = cl.command_execution_status.COMPLETE


class Dependencies:
    """What one call on `queue` has to follow."""

    def __init__(self, queue: cl.CommandQueue, tensors: Sequence[Tensor]) -> None:
        self._queue = queue
        self._others = {
            t.queue for t in tensors if t.queue is not queue and t.queue not in (None, queue)
        }
        # Views of one array share one list.
        lists = {id(tensor.events): tensor.events for tensor in tensors}.values()
        self._seen = [(events, events.copy()) for events in lists]

    def events(self) -> list[cl.Event]:
        # OpenCL wants a queue flushed before another one waits for its events.
        for other in self._others:
            other.flush()
        return list({id(event): event for _, seen in self._seen for event in seen}.values())

    def replace_by(self, last: cl.Event) -> None:
        """`last` follows the events seen, so it stands for them. Array.add_event might wait."""
        for events, seen in self._seen:
            # One at a time, so that what another thread has added since is kept.
            events.append(last)
            for event in seen:
                if not _guards_host_memory(event):
                    try:  # noqa: SIM105 (suppress() is slow, and this is in every call)
                        events.remove(event)
                    except ValueError:
                        pass
        if self._others:
            self._queue.flush()


def _guards_host_memory(event: cl.Event) -> bool:
    """Dropping the event of an unfinished host transfer would wait for that transfer."""
    return isinstance(event, cl.NannyEvent) and event.command_execution_status != _DONE

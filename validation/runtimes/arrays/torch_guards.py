"""Guards the tensors that a torch target allocates itself.

While the target runs, each new tensor that a torch call returns is moved into guarded memory of
the runtime's kind. What an operator allocates inside itself is not seen until it is returned.
"""

import contextlib
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils._python_dispatch import TorchDispatchMode

from padcheck.validation.case.errors import Unavailable
from padcheck.validation.case.outcome import Failed
from padcheck.validation.case.spelling import counted
from padcheck.validation.runtimes.arrays.library import Allocations, Memory, memory_of
from padcheck.validation.runtimes.arrays.torch_arrays import bytes_at
from padcheck.validation.runtimes.runtime import OWN_TENSOR, Guard, Margins, Request, Runtime

_UNWRITTEN = {
    "empty",
    "empty_like",
    "empty_permuted",
    "empty_strided",
    "new_empty",
    "new_empty_strided",
}
# With more tensors than this, those that have died are checked early and their memory is reused.
_SLOTS_KEPT = 32
_CANARY = 0xC3


class _Tensor(NamedTuple):
    """`whole` is its bytes with their canaries."""

    slot: Runtime
    whole: Any
    margins: Margins
    storage: StorageWeakRef
    name: str


class _Mode(TorchDispatchMode):  # type: ignore[misc]
    def __init__(self, moved: Callable[[Any, bool], Any]) -> None:
        super().__init__()
        self._moved = moved

    @classmethod
    def ignore_compile_internals(cls) -> bool:
        """Or torch.compile would run its function eagerly."""
        return True

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        """Skipping it means importing it, which takes seconds."""
        return False

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        name, kwargs = func.overloadpacket.__name__, kwargs or {}
        if name == "resize_" and not args[0].untyped_storage().resizable():
            args[0].set_(args[0].clone())
        returned = func(*args, **kwargs)
        if name == "_unsafe_view" or any(each.alias_info for each in func._schema.returns):
            return returned
        given = {x.untyped_storage().data_ptr() for x in args if _is_plain(x)}

        def moved(x: Any) -> Any:
            is_new = _is_plain(x) and x.untyped_storage().data_ptr() not in given
            return self._moved(x, name in _UNWRITTEN) if is_new else x

        is_several = type(returned) in (list, tuple)
        return type(returned)(map(moved, returned)) if is_several else moved(returned)


def _is_plain(x: Any) -> bool:
    is_dense = type(x) is torch.Tensor and x.layout is torch.strided and not x.is_nested
    return is_dense and not (x.is_quantized or x.is_conj() or x.is_neg() or x.is_meta)


class TorchAllocations(Allocations):
    """Each tensor lies in a *slot*: a runtime of its own, which holds that one block."""

    def __init__(self, new_slot: Callable[[], Runtime], ordinal: int | None) -> None:
        if not hasattr(TorchDispatchMode, "ignore_compile_internals"):
            raise Unavailable(f"torch {torch.__version__} cannot be guarded; take 2.9 or later")
        self._new_slot, self._ordinal = new_slot, ordinal
        self._device = torch.device("cpu" if ordinal is None else f"cuda:{ordinal}")
        self._free: list[Runtime] = []
        self._tensors: list[_Tensor] = []
        self._stray: Failed | None = None
        self._guard, self._poison = Guard.NONE, 0

    def guarding(self, guard: Guard, poison: int) -> contextlib.AbstractContextManager[object]:
        self._recycle()
        del self._free[_SLOTS_KEPT:]
        self._guard, self._poison, self._stray = guard, poison, None
        mode = _Mode(self._moved)
        if "torch._dynamo" in sys.modules:  # it must not trace the mode's own code
            mode._moved = torch.compiler.disable(self._moved)
        return mode

    def _moved(self, tensor: Any, is_unwritten: bool) -> Any:
        size = tensor.untyped_storage().nbytes()
        if not size or tensor.device != self._device:  # an empty one may be about to grow
            return tensor
        if not self._free and len(self._tensors) % _SLOTS_KEPT == _SLOTS_KEPT - 1:
            self.check(is_final=False)
            self._recycle()
        slot = self._free.pop() if self._free else self._new_slot()
        (margins,) = slot.place([Request(size, self._guard, 64 if self._ordinal is None else 256)])
        memory = memory_of(slot, 0)
        whole = bytes_at(
            memory._replace(address=memory.address - margins.front, size=size + sum(margins))
        )
        body = bytes_at(memory)
        whole.fill_(_CANARY)
        if is_unwritten:
            body.fill_(self._poison)
        else:
            body.untyped_storage().copy_(tensor.untyped_storage())
        storage, name = body.untyped_storage(), f"{str(tensor.dtype)[6:]}{list(tensor.shape)}"
        self._tensors.append(_Tensor(slot, whole, margins, StorageWeakRef(storage), name))
        return tensor.new_empty(0).set_(
            storage, tensor.storage_offset(), tensor.shape, tensor.stride()
        )

    def _recycle(self) -> None:
        """A tensor that the target keeps, as for a workspace, keeps its slot."""
        alive = []
        for tensor in self._tensors[::-1]:
            if tensor.storage.expired():
                self._free.append(tensor.slot)
            else:
                alive.append(tensor)
        self._tensors = alive[::-1]

    def check(self, is_final: bool = True) -> None:
        if self._tensors and not is_final:
            self._tensors[0].slot.wait()
        for _, whole, (front, back), _, name in self._tensors:
            canaries = torch.cat([whole[:front], whole[len(whole) - back :]]).cpu().numpy()
            if len(wrong := np.flatnonzero(canaries != _CANARY)):
                whole[:front] = whole[len(whole) - back :] = _CANARY
                side = "before the start" if wrong[0] < front else "past the end"
                self._stray = Failed(
                    "stray_write",
                    f"{counted(len(wrong), 'byte')} written {side} of a {name} {OWN_TENSOR}",
                )
        if self._stray and is_final:
            raise self._stray

    @property
    def blocks(self) -> list[Memory]:
        return [memory_of(tensor.slot, 0) for tensor in self._tensors]

    def guard_hit(self, address: int) -> str | None:
        for tensor in self._tensors:
            if hit := tensor.slot.guard_at(address):
                side = "before the start" if hit[1] < 0 else "past the end"
                return f"a guard page was hit {side} of a {tensor.name} {OWN_TENSOR}"
        return None

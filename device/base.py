"""What the operator objects share: binding tensors, windows, and choosing a back end."""

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any, TypeAlias

from padcheck.device.backend import Backend, Prepared, Work
from padcheck.device.host.scheduler import Scheduler, default_scheduler
from padcheck.device.move import Job
from padcheck.device.opencl.launch import Variant
from padcheck.device.overlap import require_separate
from padcheck.device.tensor import ONE_BACK_END, AnyArray, Tensor, byte_size, queue_of
from padcheck.device.window import Window
from padcheck.reference.rules import InvalidArgument, Rule, Status
from padcheck.reference.tensor_info import INSIDE_ALLOCATION, TensorInfo, region_inside

CONFIGURED = Rule("configured", "An operator runs on tensors of the layout it was configured for.")

Operand: TypeAlias = Tensor | TensorInfo | AnyArray
_MAX_PREPARED = 256


def status_of(check: Callable[..., object], *arguments: Any) -> Status:
    try:
        check(*arguments)
    except InvalidArgument as refusal:
        return Status(refusal.rule, refusal.message)
    return Status()


def as_tensor(operand: Operand) -> Tensor:
    if isinstance(operand, Tensor):
        return operand
    return Tensor(operand) if isinstance(operand, TensorInfo) else Tensor.wrap(operand)


def _layout_key(info: TensorInfo) -> tuple[object, ...]:
    return info.shape, info.strides, info.offset, info.dtype, info.quantization, info.valid_region


class Operator(ABC):
    """Tensors are always listed as the sources in order, then the outputs."""

    _variants: Sequence[Variant]
    _folds = False  # whether any move has a mode other than constant
    _output_count = 1

    def __init__(self) -> None:
        self._tensors: list[Tensor] = []

    @abstractmethod
    def _check(self, infos: Sequence[TensorInfo]) -> Sequence[TensorInfo]:
        """Validate the stored arguments on these tensors, and return the outputs' infos."""

    @abstractmethod
    def _job(self, infos: Sequence[TensorInfo], window: Window) -> Job:
        """The moves that fill one window."""

    def _space(self, infos: Sequence[TensorInfo]) -> Sequence[int]:
        return infos[-1].shape

    def _configure(self, operands: Sequence[Operand], context: Backend | None) -> None:
        self._tensors = []
        tensors = [as_tensor(operand) for operand in operands]
        outputs = self._check([tensor.info for tensor in tensors])
        for tensor, output in zip(tensors[-self._output_count :], outputs, strict=True):
            tensor.info.fill_in(output)
        self._infos = [copy.copy(tensor.info) for tensor in tensors]
        self._keys = [_layout_key(info) for info in self._infos]
        self._window = Window.of(self._space(self._infos))
        self._context = context
        self._forced: str | None = None
        self._prepared: dict[object, Prepared | None] = {}
        self._jobs = lru_cache(maxsize=1)(partial(self._job, self._infos))
        self._tensors = tensors
        if context is not None or all(_has_memory(tensor) for tensor in tensors):
            self._prepare(context or self._backend(tensors), self._infos, self._window)

    @property
    def _output_infos(self) -> Sequence[TensorInfo]:
        return self._infos[-self._output_count :]

    @property
    def window(self) -> Window:
        """The whole iteration space."""
        self._require_configured()
        return self._window

    @property
    def variants(self) -> list[str]:
        """The names of this operator's kernel variants on its back end."""
        return self._variant_names(self._own_backend())

    @property
    def _costly_variants(self) -> list[str]:
        return [variant.name for variant in self._variants if variant.is_costly]

    def _variant_names(self, backend: Backend) -> list[str]:
        return backend.variant_names(self._variants, self._folds)

    @property
    def variant(self) -> str:
        """The variant that runs the whole window."""
        return self._prepare(self._own_backend(), self._infos, self._window).variant

    def force(self, variant: str | None) -> bool:
        """Use this variant from now on, if it can run the layout. None restores the choice."""
        if variant is not None and variant not in self.variants:
            raise ValueError(f"no variant {variant!r}; there are {', '.join(self.variants)}")
        fits = self._try(self._own_backend(), self._infos, self._window, variant) is not None
        if fits:
            self._forced = variant
        return fits

    def run(self) -> None:
        """Run the whole window on the configured tensors. On OpenCL this only enqueues."""
        self._require_configured()
        if [_layout_key(tensor.info) for tensor in self._tensors] != self._keys:
            # Another operator's configure may have widened a halo since.
            forced = self._forced
            self._configure(self._tensors, self._context)
            self._forced = forced
        self.run_op(self._tensors)

    def run_op(self, tensors: Sequence[Operand], window: Window | None = None) -> None:
        """Run one window, by default the whole, on any tensors of the configured layout."""
        self._require_configured()
        bound = [as_tensor(tensor) for tensor in tensors]
        infos = self._infos_on(bound)
        if window is None:
            window = self._window
        else:
            window = Window(tuple(window.start), tuple(window.stop))
            region_inside(window.start, window.shape, self._window.shape)
        backend = self._backend(bound)
        for tensor, info in zip(bound, infos, strict=True):
            low, high = info.footprint.reach
            room = byte_size(tensor.memory) // info.dtype.itemsize
            if low < high and (low < 0 or high > room):
                raise INSIDE_ALLOCATION.broken(f"elements {low}..{high - 1} in a memory of {room}")
        require_separate(bound, self._output_count)
        self._prepare(backend, infos, window).run(bound)

    def _whole_run(self, tensors: Sequence[Tensor] = ()) -> Prepared:
        """The whole run without any check, for padcheck's own callers that vouch for the layout."""
        backend = self._backend(tensors) if tensors else self._own_backend()
        return self._prepare(backend, self._infos, self._window)

    def _infos_on(self, tensors: Sequence[Tensor]) -> Sequence[TensorInfo]:
        """The configured infos, at the offsets of these tensors."""
        if [_layout_key(tensor.info) for tensor in tensors] == self._keys:
            return self._infos
        if len(tensors) != len(self._infos):
            raise CONFIGURED.broken(f"{len(tensors)} tensors given, {len(self._infos)} configured")
        infos = []
        for tensor, configured in zip(tensors, self._infos, strict=True):
            given = tensor.info
            if (
                given.shape != configured.shape
                or (given.size and _steps(given) != _steps(configured))
                or given.dtype.storage != configured.dtype.storage
                or given.quantization not in (None, configured.quantization)
            ):
                raise CONFIGURED.broken(f"configured for {configured}, but given {given}")
            infos.append(copy.copy(configured))
            infos[-1].offset = given.offset
        return infos

    def _own_backend(self) -> Backend:
        self._require_configured()
        return self._context or self._backend(self._tensors)

    def _backend(self, tensors: Sequence[Tensor]) -> Backend:
        on_device = self._context is not None and not isinstance(self._context, Scheduler)
        if all(tensor.on_host for tensor in tensors) and not on_device:
            return self._context or default_scheduler()
        queue = queue_of(tensors)
        if queue is None or any(t.on_host or not _has_memory(t) for t in tensors):
            raise ONE_BACK_END.broken(
                "the tensors must all be allocated on the host, or on a device and with a queue"
            )
        from padcheck.device.opencl.context import CompileContext, default_context

        context = self._context or default_context(queue)
        if not isinstance(context, CompileContext) or not context.serves(queue, tensors):
            raise ONE_BACK_END.broken("the tensors and the compile context differ in context")
        return context

    def _try(
        self, backend: Backend, infos: Sequence[TensorInfo], window: Window, forced: str | None
    ) -> Prepared | None:
        key = backend, window, forced, tuple(info.offset for info in infos)
        known = self._prepared
        if key not in known:
            if len(known) >= _MAX_PREPARED:
                known = self._prepared = {}
            job = self._jobs if infos is self._infos else partial(self._job, infos)
            work = Work(window, infos[-1].dtype.itemsize, job, self._variants)
            prepared = known[key] = backend.prepare(work, forced)
            if prepared and window == self._window:
                known.setdefault((backend, window, prepared.variant, key[-1]), prepared)
        return known[key]

    def _prepare(self, backend: Backend, infos: Sequence[TensorInfo], window: Window) -> Prepared:
        # A variant forced for the whole window may not fit a part of it.
        prepared = self._try(backend, infos, window, self._forced)
        prepared = prepared or self._try(backend, infos, window, None)
        assert prepared is not None
        return prepared

    def _require_configured(self) -> None:
        if not self._tensors:
            raise CONFIGURED.broken(f"{type(self).__name__} has not been configured")


def _steps(info: TensorInfo) -> list[int]:
    return [s for s, n in zip(info.strides, info.shape, strict=True) if n > 1]


def _has_memory(tensor: Tensor) -> bool:
    """OpenCL has no empty buffers, so there an empty tensor needs none."""
    return tensor.memory is not None or (tensor.queue is not None and tensor.info.size == 0)

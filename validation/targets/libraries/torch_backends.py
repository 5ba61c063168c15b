"""A target for each operator of a torch back end."""

import contextlib
import itertools
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from typing import Any, Unpack

import torch
from torch.utils._pytree import tree_map_only

from padcheck.reference.dtypes import DataType
from padcheck.validation.case.domain import Membership
from padcheck.validation.case.errors import BadInput, Unsupported
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.runtimes import TORCH_ON
from padcheck.validation.targets.declaring import declare
from padcheck.validation.targets.domains import TargetOptions
from padcheck.validation.targets.family import Family, Member, family
from padcheck.validation.targets.libraries import constant_is_a_python_number, torch_calls
from padcheck.validation.targets.scripts.standalone import standalone
from padcheck.validation.targets.target import CallSource, FunctionTarget, Target

_TYPES = [dtype for dtype in DataType if not dtype.is_quantized]
_FLOATS = ["float16", "bfloat16", "float32", "float64"]
_REAL_TYPES = ["uint8", "int8", "int16", "int32", "int64", *_FLOATS]
# Many operators lack the wide unsigned types and float8.
_COMMON_TYPES = ["bool", *_REAL_TYPES, "complex64"]
_EVEN_PADDINGS = [[[h, h], [w, w]] for h, w in itertools.product(range(4), repeat=2)]


def _member(op: str, label: str = "", **options: Any) -> Member:
    return Member(op, {"dtypes": _TYPES, "strided": "forward", "empty": True} | options, label)


def _crop_fits(case: Any) -> bool:
    """torch crops before it adds, and refuses to crop more than there is."""
    amounts = zip(case.inputs[0].shape, case.padding, strict=True)
    fits = all(extent + min(before, 0) + min(after, 0) >= 0 for extent, (before, after) in amounts)
    return fits and constant_is_a_python_number(case)


_MEMBERS = [
    _member(
        "pad",
        "pad_constant",
        dtypes=[dtype for dtype in _TYPES if not dtype.is_complex],  # its constant is a float
        modes=["constant"],
        empty=False,
        cropping=True,
        where=_crop_fits,
    ),
    _member(
        "pad", "pad_folded", dtypes=_REAL_TYPES, modes=["reflect", "edge", "wrap"], empty=False
    ),
    _member("fill_border", dtypes=_REAL_TYPES, where=constant_is_a_python_number),
    *map(_member, ("concatenate", "copy", "transpose", "tile", "reshape", "split", "stack")),
    _member("strided_slice", where=lambda case: min(case.step) > 0),
    *(_member(op, dtypes=_COMMON_TYPES) for op in ("flip", "roll", "gather", "scatter")),
    _member("gather", "index", dtypes=_COMMON_TYPES, negative_indices=True),
    _member("scatter", "index_put", dtypes=_COMMON_TYPES, negative_indices=True),
    _member("space_to_depth", dtypes=_COMMON_TYPES, arguments={"order": ["crd"]}),
    _member("depth_to_space", dtypes=_COMMON_TYPES, arguments={"order": ["crd"]}),
    _member(
        "im2col",
        dtypes=[*_FLOATS, "complex64"],
        arguments={"layout": ["nchw"], "constant": [0], "padding": _EVEN_PADDINGS},
        empty=False,
    ),
    _member("pack_channels", dtypes=_REAL_TYPES, empty=False, where=constant_is_a_python_number),
    _member("unpack_channels"),
]


@dataclass
class _Backend:
    device: str
    context: Callable[[], Any] | None
    compile: Any
    # What the compiled code was made for, and whether it has run in this call.
    _compiled_for: str = ""
    _has_run: bool = False

    def _compiler(self, graph: Any, inputs: Any, **options: Any) -> Callable[..., Any]:
        compiled = torch._dynamo.lookup_backend(self.compile)(graph, inputs, **options)

        def noted(*arguments: Any) -> Any:
            self._has_run = True
            return compiled(*arguments)

        return noted

    def _compiled(self, call: Callable[..., Any], tensors: Any, keywords: dict[str, Any]) -> Any:
        """Compiled anew for each case, since torch gives up and runs eagerly after a few."""
        described = repr(
            (
                call,
                tree_map_only(
                    torch.Tensor, lambda x: (x.shape, x.stride(), x.dtype), (tensors, keywords)
                ),
            )
        )
        if described != self._compiled_for:
            torch.compiler.reset()
        self._compiled_for, self._has_run = described, False
        try:
            results = torch.compile(
                lambda: torch_calls.dense(call(*tensors, **keywords)),
                backend=self._compiler,
                fullgraph=True,
                dynamic=False,
            )()
        except torch._dynamo.exc.Unsupported as refusal:
            raise Unsupported(f"it does not compile whole: {refusal}") from None
        if not self._has_run:
            raise Unsupported("it ran eagerly")
        return results

    def __call__(self, call: Callable[..., Any], *tensors: Any, **keywords: Any) -> Any:
        if self.device.partition(":")[0] not in ("", "cpu", "cuda"):
            tensors, keywords = tree_map_only(
                torch.Tensor, lambda x: torch_calls.on_device(x, self.device), (tensors, keywords)
            )
        try:
            with (self.context or contextlib.nullcontext)():
                if self.compile:
                    return self._compiled(call, tensors, keywords)
                return torch_calls.dense(call(*tensors, **keywords))
        except NotImplementedError as refusal:
            raise Unsupported(str(refusal)[:120]) from None

    def source(self, call: Callable[..., Any], resolved: ResolvedCase) -> CallSource:
        names: dict[str, Any] = {"dense": torch_calls.dense, call.__name__: call}
        expression = f"dense({call.__name__}({{arguments}}))"
        if self.compile:
            names["backend"] = self.compile
            expression = f"torch.compile(lambda: {expression}, backend=backend, dynamic=False)()"
        names |= {"context": self.context} if self.context else {}
        return CallSource(standalone(names), expression, "context()" * bool(self.context))


def torch_backend(
    name: str,
    device: str | None = None,
    context: Callable[[], Any] | None = None,
    compile: Any = None,
    ops: Iterable[str] | None = None,
    **domain: Unpack[TargetOptions],
) -> Family:
    """Declare torch's own calls as targets: on a `device`, under the overrides that `context()`
    turns on, or through a back end of torch.compile. See `target` for the options."""
    if not callable(context or bool):
        raise BadInput("context must be a function that gives a context manager")
    torch.set_num_threads(1)  # every worker is a process of its own
    backend = _Backend(str(device or ""), context, compile)

    def make(member: Member, options: TargetOptions, label: str, family: Membership) -> Target:
        call = vars(torch_calls).get(member.label) or vars(torch_calls)[member.op]
        fields = {"family": family, "source": partial(backend.source, call)}
        arrays = TORCH_ON + backend.device
        return declare(FunctionTarget, member.op, arrays, (), options, label, **fields)(
            partial(backend, call)
        )

    return family(name, _MEMBERS, ops, dict(domain), make)

"""CuPy as a target, through numpy's table of calls."""

from functools import partial

from padcheck.reference.dtypes import DEFAULT_TYPES
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.targets.libraries.numpy_targets import target_for

# CuPy compiles for each type, and a quantized one is only an integer type again.
_target = partial(
    target_for, arrays="cupy", dtypes=[t for t in DEFAULT_TYPES if not t.is_quantized]
)
TARGETS = [_target(op, f"cupy_{op}") for op in OPERATORS]
# Wide amounts have their own target, so that failures there do not stop the other's checks.
TARGETS.append(_target("pad", "cupy_wide_pad", modes=["reflect", "symmetric", "wrap"], wide=True))

"""The measures of a case that take its data, or a run of its golden function."""

import numpy as np

from padcheck.reference.dtypes import Array, DataType
from padcheck.validation.case.features import Measures
from padcheck.validation.ops.model import CONSTANT, first_numbers, origins
from padcheck.validation.ops.operands.operand import Role
from padcheck.validation.ops.resolved import ResolvedCase

# Among so few elements one equal pair may hide a fault, and so may so few values among many.
_FEW = 64
_MAX_COMPARED = 4096
# Nearer to a tie than this, a library may round either way.
_TIE = 1e-3


def _float_classes(bits: Array, dtype: DataType) -> Measures:
    sign, normal = 1 << 8 * dtype.itemsize - 1, 1 << dtype.fraction_bits
    sizes = bits & (sign - 1)
    found = {"with -0.0": bits == sign, "with a subnormal": (sizes > 0) & (sizes < normal)}
    if dtype.has_infinity:
        infinity = sign - normal
        found["with an infinity"], found["with a NaN"] = sizes == infinity, sizes > infinity
        found["with a signalling NaN"] = (sizes > infinity) & (sizes < infinity + normal // 2)
    return {name: bool(where.any()) for name, where in found.items()}


class Contents:
    def __init__(self, resolved: ResolvedCase, most: int = 1 << 18) -> None:
        self._resolved = resolved
        self._is_small = resolved.case.elements <= most
        self._sources: list[Array] = []
        for operand in resolved.read if self._is_small else ():
            block, view = resolved.blocks[operand.block], operand.box
            if not block.data:
                bits = np.zeros(view.size, block.dtype.bits)
            elif block.size <= 4 * view.size:
                bits = view.view(block.data.run(0, block.size))
            else:
                bits = block.data.at(view, np.indices(view.shape, sparse=True))
            self._sources.append(operand.unpacked(bits).ravel())

    def _moved(self) -> tuple[Measures, Array]:
        """What the model does, and the bits that it copies; or else all those that it might."""
        resolved = self._resolved
        own = [bits for bits in self._sources if bits.dtype == resolved.dtype.bits]
        if not resolved.has_results or resolved.operator.dimensions:
            return {}, np.concatenate([np.zeros(0, resolved.dtype.bits), *own])
        firsts = first_numbers(resolved)
        numbers = np.concatenate([each.ravel() for each in origins(resolved)])
        first = firsts[-2] if resolved.outputs[0].role is Role.IN_PLACE else 1
        copied = numbers[numbers != CONSTANT]
        moved = np.count_nonzero(numbers != np.arange(first, first + numbers.size))
        found: Measures = {"elements copied": copied.size, "elements moved": int(moved)}
        if resolved.constant is not None:
            found["with the constant in the output"] = copied.size < numbers.size
        every = np.concatenate(self._sources, dtype=resolved.dtype.bits, casting="unsafe")
        return found, every[copied - 1]

    def measures(self) -> Measures:
        if not self._is_small:
            return {}
        dtype, (found, bits) = self._resolved.dtype, self._moved()
        if dtype.is_float:
            return found | _float_classes(bits, dtype)
        if dtype.is_complex:
            return found
        values = bits.view(dtype.storage)
        least, greatest = int(values.min(initial=0)), int(values.max(initial=0))
        return found | {
            "with a negative element": least < 0,
            "largest element": max(greatest, -least),
        }

    def requantization(self, number: int) -> Measures:
        """The measures of one input's requantization."""
        resolved, operand = self._resolved, self._resolved.inputs[number]
        old, new = operand.info.quantization, resolved.tensors[-1].info.quantization
        if not (old and new and self._is_small and resolved.requantizes):
            return {}
        codes, (low, high) = (
            self._sources[number].view(resolved.dtype.storage),
            resolved.dtype.limits,
        )
        exact = (codes.astype(np.float64) - old.zero_point) * old.scale / new.scale
        rounded = np.rint(exact) + new.zero_point
        is_inside = (rounded >= low) & (rounded <= high)
        outwards, off = np.abs(np.rint(exact)) > np.abs(exact), np.abs(np.rint(exact) - exact)
        is_clear = is_inside & (off < 0.5 - _TIE)
        changed = (rounded.clip(low, high) != codes) & (is_clear | ~is_inside)
        found = {
            "with a changed code": changed,
            "saturating": np.abs(exact + new.zero_point - (low + high) / 2)
            > (high - low + 1.1) / 2,
            "rounding away from zero": is_clear & outwards & (rounded > low) & (rounded < high),
            "rounding up": is_clear & (np.rint(exact) > exact) & (rounded > low),
            "with a tie": is_inside & (off == 0.5),
            "with a negative code": (codes < 0) & (rounded < high),
        }
        apart = abs(old.scale - new.scale)
        return {
            **{name: bool(where.any()) for name, where in found.items()},
            "with the output's scale": not apart,
            "with the output's zero point": old.zero_point == new.zero_point,
            "digits shared with the output's scale": _digits(apart / new.scale),
            "decimals shared with the output's scale": _digits(apart),
        }

    def _values(self) -> Array:
        """Those of the sources, the constant, and the zero that faults so often leave."""
        resolved = self._resolved
        pairs = zip(resolved.read, self._sources, strict=False)
        parts = [bits[:_MAX_COMPARED] for operand, bits in pairs if operand.role is not Role.INDEX]
        constant = list({0, resolved.constant or 0})
        return np.concatenate([*parts, np.array(constant, resolved.dtype.bits)])

    def has_equal_elements(self) -> bool:
        return len(np.unique(values := self._values())) < len(values)

    def may_hide_a_fault(self) -> bool:
        """Whether a misplaced element could well be equal to the right one."""
        sources, values = self._resolved.sources, self._values()
        if not self._is_small:
            return any(operand.box.overlaps_itself() for operand in sources)
        is_shared = len({operand.block for operand in sources}) < len(sources)
        if is_shared or any(operand.box.overlaps_itself() for operand in sources):
            return True
        indices = [x.values.ravel() for x in self._resolved.inputs if x.values is not None]
        return any(len(np.unique(x)) < min(len(x), _FEW) for x in (values, *indices))


def _digits(difference: float) -> int:
    return int(np.clip(-np.log10(max(difference, 1e-99)), 0, 99))

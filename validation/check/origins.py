"""Where each element of an output should come from: the model, run on element numbers."""

import numpy as np

from padcheck.reference.dtypes import Array
from padcheck.validation.check.expected import ExpectedMemory
from padcheck.validation.ops.model import COMPUTED, CONSTANT, first_numbers, origins
from padcheck.validation.ops.operands.operand import Role

_SPARE = -2


def _numbers(memory: ExpectedMemory, output: int) -> Array:
    """A model may compute, so its numbers count only where they explain its real result."""
    resolved, result = memory.resolved, np.asarray(memory.evaluation.outputs[output])
    if resolved.operator.formula:
        return origins(resolved)[output]
    try:
        numbers = origins(resolved)[output].astype(np.int64, casting="safe").reshape(result.shape)
    except Exception:  # the model was not written for integers
        return np.full(result.shape, COMPUTED)
    held = [x.view(f"u{x.itemsize}").ravel() for x in memory.arrays]
    every = np.concatenate([[resolved.constant or 0], *held], dtype=np.uint64, casting="unsafe")
    is_known = (numbers < len(every)) & ((numbers > 0) | (numbers == CONSTANT))
    is_known &= every.take(numbers, mode="clip") == result.view(f"u{result.itemsize}")
    if resolved.constant is None:
        is_known &= numbers != CONSTANT
    return np.where(is_known, numbers, COMPUTED)


class Origins:
    """For each element of an output's box. `operand` counts in `resolved.read`, and is negative
    where the element is no copy."""

    def __init__(self, memory: ExpectedMemory, output: int) -> None:
        self._resolved = resolved = memory.resolved
        self._numbers = resolved.outputs[output].stored(_numbers(memory, output), _SPARE)
        firsts = np.array(first_numbers(resolved))
        self.operand = np.asarray(firsts.searchsorted(self._numbers, "right") - 1)
        self.element = self._numbers - firsts[self.operand]
        self.is_constant = np.asarray(self._numbers == CONSTANT)

    def name(self, index: tuple[int, ...]) -> str:
        if self.operand[index] < 0:
            words = {CONSTANT: "the constant", COMPUTED: "computed", _SPARE: "a spare element"}
            return words[int(self._numbers[index])]
        tensor = self._resolved.read[self.operand[index]]
        element = [int(i) for i in np.unravel_index(self.element[index], tensor.shape)]
        return f"{tensor.name}{element}" + ", requantized" * self._resolved.requantizes

    def zone(self, index: tuple[int, ...]) -> str:
        if self.operand[index] < 0:
            words = {CONSTANT: "the constant's part", _SPARE: "the spare elements"}
            return words.get(int(self._numbers[index]), "")
        has_several = sum(tensor.role is Role.SOURCE for tensor in self._resolved.inputs) > 1
        return f"the part from {self._resolved.read[self.operand[index]].name}" * has_several

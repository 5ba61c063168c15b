"""Where each element of an output should come from: the function, run on element numbers."""

import numpy as np

from padcheck.validation.ops.resolved import CONSTANT, ResolvedCase, Role


class Origins:
    """`operand` counts in `resolved.read`, and is negative for the constant."""

    def __init__(self, resolved: ResolvedCase, output: int) -> None:
        self._resolved, numbers = resolved, resolved.origins()[output]
        firsts = np.array(resolved.first_numbers)
        self.operand = np.where(numbers == CONSTANT, -1, firsts.searchsorted(numbers, "right") - 1)
        self.element = numbers - firsts[self.operand]

    def name(self, index: tuple[int, ...]) -> str:
        number = int(self.operand[index])
        if number < 0:
            return "the constant"
        operand = self._resolved.read[number]
        element = [int(i) for i in np.unravel_index(self.element[index], operand.box.shape)]
        name = "output" if operand.role is Role.IN_PLACE else f"input {number}"
        return f"{name}{element}, requantized" if self._resolved.requantizes else f"{name}{element}"

    def zone(self, index: tuple[int, ...]) -> str:
        if self.operand[index] < 0:
            return "the constant's part"
        has_several = sum(operand.role is Role.SOURCE for operand in self._resolved.inputs) > 1
        return f"the part from input {self.operand[index]}" if has_several else ""

"""Puts a case's operands into allocations. Those with the same `buffer` share one."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import as_strided

from padcheck.reference.validity.output import OUTPUT_ALIASES, require_apart
from padcheck.validation.case.case import Case
from padcheck.validation.case.data import Data
from padcheck.validation.ops.resolved import Block, Operand, Role

_FILLED = (Role.SOURCE, Role.IN_PLACE)
_WRITTEN = (Role.OUTPUT, Role.IN_PLACE)


def allocated(
    case: Case, inputs: Sequence[Operand], outputs: Sequence[Operand]
) -> tuple[list[Operand], list[Operand], list[Block]]:
    """The operands with their block numbers, and the blocks. Data goes on from one to the next."""
    operands = [*inputs, *outputs]
    numbers = [spec.buffer for spec in (*case.inputs, *case.outputs)]
    numbers += [None] * (len(operands) - len(numbers))
    sharers: dict[object, list[int]] = {}
    for at, number in enumerate(numbers):
        sharers.setdefault(at if number is None else f"buffer {number}", []).append(at)
    blocks, skip = list[Block](), 0
    for places in sharers.values():
        members = [operands[at] for at in places]
        size = max(member.info.allocation for member in members)
        if len(members) > 1:
            _require_sharable(members, size)
        dtype, data = members[0].info.dtype, None
        if any(member.role in _FILLED for member in members):
            data = Data(dtype, case.data, case.seed, skip)
            skip += size
        for at in places:
            operands[at] = operands[at]._replace(block=len(blocks))
        name = f"input {places[0]}"
        if places[0] >= len(inputs):
            name = f"output {places[0] - len(inputs)}" if len(outputs) > 1 else "output"
        blocks.append(Block(name, dtype, size, data, members[-1].role in _WRITTEN))
    return operands[: len(inputs)], operands[len(inputs) :], blocks


def _require_sharable(members: Sequence[Operand], size: int) -> None:
    if any(member.role is Role.INDEX for member in members):
        raise OUTPUT_ALIASES.broken("indices cannot share a buffer with another operand")
    never_read = as_strided(np.zeros(1, np.uint8), (size,), (1,))
    views = [member.info.footprint.view(never_read) for member in members]
    for at, member in enumerate(members):
        if member.role in _WRITTEN:
            require_apart(views[at], views[:at])

"""What is timed: the standard workloads, and others that are drawn as a plan's cases are."""

import contextlib
import copy
import json
import math
import random
from collections.abc import Sequence
from importlib import resources
from typing import Any, NamedTuple, TypeAlias

from msgspec.structs import replace

from padcheck.reference.dtypes import DataType
from padcheck.validation.case.case import Case
from padcheck.validation.case.errors import BadInput
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.ops.case_files import parse_case
from padcheck.validation.ops.drawing import draw
from padcheck.validation.ops.operator import Operator
from padcheck.validation.ops.partial_case import PartialCase
from padcheck.validation.ops.sampler import Sampler

GIVEN, RANDOM, SIMILAR = "given", "random", "similar"
# Each is a case file in this folder.
_STANDARD_GROUPS = "rows", "layouts"
# Of a drawn workload's first source.
_MIN_BYTES = 100_000_000
# Shorter ones, such as an image's channels, stay as they are.
_SHORT_EXTENT = 8
_TYPES = DataType.UINT8, DataType.FLOAT16, DataType.FLOAT32, DataType.INT64

# A case as a file has it.
_Keys: TypeAlias = dict[str, Any]


class Workload(NamedTuple):
    group: str
    case: Case

    @property
    def name(self) -> str:
        return self.case.name or self.case.id


def _standard_keys(group: str) -> list[_Keys]:
    return list(json.loads((resources.files(__package__) / f"{group}.json").read_bytes()))


def _resized(keys: _Keys, axis: int, times: float) -> _Keys:
    """With that axis multiplied, in each operand whose shape is given."""
    keys = copy.deepcopy(keys)
    for tensor in *keys["inputs"], keys.get("output", {}):
        if axis < len(shape := tensor.get("shape", [])):
            shape[axis] = max(round(shape[axis] * times), 1)
    return keys


def standard_workloads(scale: float) -> list[Workload]:
    """`scale` multiplies the first axis."""
    return [
        Workload(group, parse_case(_resized(keys, 0, scale)))
        for group in _STANDARD_GROUPS
        for keys in _standard_keys(group)
    ]


def _any_call(sampler: Sampler, elements: int) -> PartialCase:
    """A quarter of the extents are short, as channels are, and a quarter multiples of 16."""
    ranks = [rank for rank in (2, 3, 3, 4, 4, 4, 5, 6) if rank in sampler.domain.ranks]
    shape: list[int] = []
    for left in range(sampler.pick(ranks) - 1, 0, -1):
        most = min(max(elements // math.prod(shape) >> left + 1, 2), 4096)
        extent = int(most ** (sampler.integer(30, 100) / 100))
        shape.append(sampler.pick((sampler.integer(2, 8), extent + -extent % 16, extent, extent)))
    shape = sampler.shuffled(shape)
    place = sampler.pick((0, 0, 0, sampler.below(len(shape) + 1)))
    shape.insert(place, -(-elements // math.prod(shape)))
    source = sampler.pick(("permuted", "rows", *["dense"] * 5))
    output = sampler.pick(("permuted", "rows", *["dense"] * 18))
    return PartialCase(shape=tuple(shape), layouts=(source, output), is_regular=True)


def _random_case(operator: Operator, dtype: DataType, elements: int, chance: random.Random) -> Case:
    sampler = Sampler(replace(operator.whole, options=()), chance.randrange)
    while True:
        fixed = _any_call(sampler, elements)._replace(dtype=dtype, data="random", seed=0)
        if not (drawn := draw(operator, sampler, fixed, attempts=1)):
            continue
        # Some arguments leave little to move. Peers take no shared buffers or strided indices.
        case = drawn.case
        moved = min(sum(map(math.prod, shapes)) for shapes in (case.shapes, case.output_shapes))
        if moved > elements // 10 and not any(
            x.buffer is not None or (x.dtype and x.element_strides) for x in case.inputs
        ):
            return case


def _similar_case(keys: _Keys, dtype: DataType, elements: int, chance: random.Random) -> Case:
    """The same arguments, on extents of half to twice the size where the arguments allow that."""
    keys = keys | {"dtype": dtype.value}
    for axis, extent in enumerate(keys["inputs"][0]["shape"]):
        if axis and extent >= _SHORT_EXTENT:
            other = extent * chance.randint(50, 200) // 100
            varied = _resized(keys, axis, (other + -other % chance.choice((1, 8, 8))) / extent)
            with contextlib.suppress(BadInput):
                parse_case(varied)
                keys = varied
    case = parse_case(keys)
    largest = max(map(math.prod, (*case.shapes, *case.output_shapes)))
    return parse_case(_resized(keys, 0, elements / largest))


def drawn_workloads(
    group: str, count: int, seed: int, scale: float, ops: Sequence[str]
) -> list[Workload]:
    """Random calls of any operator, or ones that are similar to the standard layouts."""
    layouts = [keys for keys in _standard_keys("layouts") if not ops or keys["op"] in ops]
    chance, workloads = random.Random(seed), list[Workload]()
    names = chance.sample(ops or list(OPERATORS), len(ops or OPERATORS))
    for at in range(count if layouts or group == RANDOM else 0):
        dtype = chance.choice(_TYPES if group == RANDOM else _TYPES[:3])
        elements = max(int(_MIN_BYTES * scale * chance.uniform(1, 2)) // dtype.itemsize, 4096)
        if group == RANDOM:
            case = _random_case(OPERATORS[names[at % len(names)]], dtype, elements, chance)
        else:
            case = _similar_case(layouts[at % len(layouts)], dtype, elements, chance)
        name = f"{at}: {case.op} {dtype} {'x'.join(map(str, case.shapes[0]))}"
        workloads.append(Workload(group, case.changed(name=name)))
    return workloads

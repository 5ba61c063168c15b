"""What is timed: the standard workloads, and others that are drawn as a plan's cases are."""

import json
import math
import random
from collections.abc import Sequence
from importlib import resources
from typing import Any, NamedTuple

from msgspec.structs import replace

from padcheck.reference.dtypes import DataType
from padcheck.validation.case.case import Case
from padcheck.validation.generate.variations import like
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.ops.case_files import parse_case
from padcheck.validation.ops.drawing import draw
from padcheck.validation.ops.partial_case import DENSE, PartialCase
from padcheck.validation.ops.sampler import Sampler

GIVEN, RANDOM, SIMILAR = "given", "random", "similar"
# Each is a case file in this folder.
_STANDARD_GROUPS = "rows", "layouts"
# Of a drawn workload's first source.
_MIN_BYTES = 100_000_000
_TYPES = DataType.UINT8, DataType.FLOAT16, DataType.FLOAT32, DataType.INT64


class Workload(NamedTuple):
    group: str
    case: Case

    @property
    def name(self) -> str:
        return self.case.name or self.case.id


def standard_workloads(scale: float) -> list[Workload]:
    """`scale` multiplies the first axis."""
    workloads = []
    for group in _STANDARD_GROUPS:
        for keys in json.loads((resources.files(__package__) / f"{group}.json").read_bytes()):
            for tensor in *keys["inputs"], keys.get("output", {}):
                if "shape" in tensor:
                    tensor["shape"][0] = max(round(tensor["shape"][0] * scale), 1)
            workloads.append(Workload(group, parse_case(keys)))
    return workloads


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


def _similar_call(sampler: Sampler, elements: int, standard: Case) -> PartialCase:
    """The same arguments, on extents of half to twice the size. Short ones stay."""

    def varied(extent: int) -> int:
        other = extent * sampler.integer(50, 200) // 100
        return extent if extent < 8 else other + -other % sampler.pick((1, 8, 8))

    inner = tuple(map(varied, standard.shapes[0][1:]))
    shape = (-(-elements // math.prod(inner) // len(standard.inputs)), *inner)
    extents = like(OPERATORS[standard.op].resolve(standard)).extents
    dims: Any = {"gather": {"*picks": (shape[0] // 2,)}, "scatter": {"count": shape[0] // 2}}.get(
        standard.op
    )
    return PartialCase(None, standard.arguments, shape, dims or {}, layouts=DENSE, extents=extents)


def drawn_workloads(
    group: str, count: int, seed: int, scale: float, ops: Sequence[str]
) -> list[Workload]:
    """Random calls of any operator, or ones that are similar to the standard layouts."""
    layouts = [x.case for x in standard_workloads(1) if x.group == "layouts"]
    layouts = [case for case in layouts if not ops or case.op in ops]
    chance, workloads = random.Random(seed), list[Workload]()
    names = chance.sample(ops or list(OPERATORS), len(ops or OPERATORS))
    while len(workloads) < count and (layouts or group == RANDOM):
        standard = layouts[len(workloads) % len(layouts)] if group == SIMILAR else None
        operator = OPERATORS[standard.op if standard else names[len(workloads) % len(names)]]
        dtype = chance.choice(_TYPES[:3] if standard else _TYPES)
        elements = max(int(_MIN_BYTES * scale * chance.uniform(1, 2)) // dtype.itemsize, 4096)
        sampler = Sampler(replace(operator.whole, options=()), chance.randrange)
        fixed = (
            _similar_call(sampler, elements, standard) if standard else _any_call(sampler, elements)
        )
        fixed = fixed._replace(dtype=dtype, data="random", seed=0)
        case = drawn.case if (drawn := draw(operator, sampler, fixed, attempts=1)) else None
        # Some arguments leave little to move. Peers take no shared buffers or strided indices.
        sides = (case.shapes, case.output_shapes) if case else ([], [])
        is_large = min(sum(map(math.prod, shapes)) for shapes in sides) > elements // 10
        is_odd = case and any(
            x.buffer is not None or (x.dtype and x.element_strides) for x in case.inputs
        )
        if case and is_large and not is_odd:
            name = f"{len(workloads)}: {case.op} {dtype} {'x'.join(map(str, case.shapes[0]))}"
            workloads.append(Workload(group, case.changed(name=name)))
    return workloads

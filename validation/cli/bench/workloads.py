"""What is timed: the standard workloads in two groups, or random ones."""

from __future__ import annotations

import itertools
import json
from collections.abc import Sequence
from importlib import resources
from typing import NamedTuple

from padcheck.validation.case.case import Case
from padcheck.validation.cli.bench.random_workloads import random_workloads
from padcheck.validation.ops.case_files import parse_case

GIVEN, RANDOM = "given", "random"
# Each is a case file in this folder.
_STANDARD_GROUPS = "rows", "layouts"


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


def drawn_workloads(count: int, seed: int, scale: float, ops: Sequence[str]) -> list[Workload]:
    drawn = itertools.islice(random_workloads(seed, scale, ops), count)
    return [Workload(RANDOM, parse_case(keys)) for keys in drawn]

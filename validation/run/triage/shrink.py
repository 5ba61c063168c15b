"""Makes a failing case smaller.

An *edit* is one step towards a simpler case, such as a shorter axis, a plainer type or a dense
layout. A *candidate* is a valid case of the domain that one edit gives, or a few in a row: some
faults need two numbers to change together. `complexity` orders all cases, by their elements first.

Each round tries the candidates of the smallest failure so far, as they are made: the edits that
gain most come first, and of one number its smallest values. The first that is simpler and fails in
the same way begins the next round. That order suits kernels: a pass costs a millisecond and a crash
costs a worker, and the first failure is already a large step. Complexity falls in every round, so
shrinking ends, at the latest at its deadline.

It edits the case's data and not the choices that drew it, so it can start from any case file.
"""

from __future__ import annotations

import dataclasses
import random
from collections.abc import Callable, Iterator
from typing import Any

from padcheck.validation.case.case import Case
from padcheck.validation.generate.edits import (
    FEW_OPERANDS,
    PLAIN_TYPES,
    Edit,
    Edits,
)
from padcheck.validation.ops.resolved import ResolvedCase
from padcheck.validation.run.triage.clock import Deadline

_WALKS = 60


def _leaves(node: Any) -> Iterator[Any]:
    if isinstance(node, dict | list):
        for child in node.values() if isinstance(node, dict) else node:
            yield from _leaves(child)
    else:
        yield node


def complexity(case: Case) -> tuple[int, ...]:
    values = list(_leaves(case.changed(after=()).to_json()))
    numbers = sum(abs(value) for value in values if isinstance(value, int))
    odd_floats = sum(isinstance(value, float) and value != 1 for value in values)
    # An empty tensor is a special case, not a simple one.
    return case.elements or 3, len(values), numbers + odd_floats, case.dtype not in PLAIN_TYPES


def _candidates(edits: Edits, start: ResolvedCase, chance: random.Random) -> Iterator[ResolvedCase]:
    def step(edit: Edit, case: Case) -> ResolvedCase | None:
        """Earlier cases get the same edit: a stale cache is often keyed by what they share."""
        smaller = edits.applied(edit, case)
        if smaller is None or not case.after:
            return smaller
        earlier = [x.case if (x := edits.applied(edit, each)) else each for each in case.after]
        return dataclasses.replace(smaller, case=smaller.case.changed(after=tuple(earlier)))

    lists = [alternatives for alternatives in edits.simpler(start) if alternatives]
    yield from filter(None, (step(edit, start.case) for each in lists for edit in each))
    # Several edits at once get past a fault that needs two numbers to change together.
    for _ in range(_WALKS if len(start.case.inputs) <= FEW_OPERANDS else 0):
        reached = start
        for alternatives in chance.sample(lists, min(len(lists), chance.randint(2, 6))):
            edit = alternatives[int(len(alternatives) * chance.random() ** 3)]
            yield (reached := step(edit, reached.case) or reached)


def shrink(start: ResolvedCase, fails: Callable[[Case], bool], deadline: Deadline) -> list[Case]:
    """Ever smaller cases that fail, beginning with this one."""
    chain, tried, chance = [start.case], {start.case.id}, random.Random(start.case.id)
    edits, is_smaller = Edits(start.operator, start.domain), start.case.expect != "reject"
    while is_smaller:
        current, is_smaller = complexity(start.case), False
        for candidate in _candidates(edits, start, chance):
            if deadline.is_past():
                break
            if (case_id := candidate.case.id) not in tried:
                tried.add(case_id)
                if is_smaller := complexity(candidate.case) < current and fails(candidate.case):
                    start = candidate
                    chain.append(start.case)
                    break
    return chain

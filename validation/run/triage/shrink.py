"""Makes a failing case smaller.

An *edit* is one step towards a simpler case, such as a shorter axis, a plainer type or a dense
layout. A *candidate* is a valid case of the domain that one edit gives, or a few in a row: some
faults need two numbers to change together. `complexity` orders all cases, by their elements first.

Each round makes the candidates of the smallest failure so far, and runs those that are simpler,
the simplest first. The first that fails in the same way begins the next round. That order suits
kernels: a pass costs a millisecond and a crash costs a worker, and the first failure is already
the largest step. Complexity falls in every round, so shrinking ends, at the latest at its deadline.

It edits the case's data and not the choices that drew it, so it can start from any case file.
"""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Iterator
from typing import Any

from padcheck.validation.case.case import Case
from padcheck.validation.case.domain import Domain
from padcheck.validation.generate.edits import FEW_OPERANDS, PLAIN_TYPES, Edit, applied, simpler
from padcheck.validation.ops.operator import Operator

_MAX_SINGLE_EDITS = 500
_WALKS = 150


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


def _candidates(
    operator: Operator, domain: Domain, case: Case, chance: random.Random
) -> Iterator[Case]:
    def step(edit: Edit, start: Case) -> Case | None:
        """Earlier cases get the same edit: a stale cache is often keyed by what they share."""
        smaller = applied(operator, domain, edit, start)
        earlier = (applied(operator, domain, edit, each) or each for each in start.after)
        return smaller and smaller.changed(after=tuple(earlier))

    edits = [alternatives for alternatives in simpler(operator, case) if alternatives]
    singles = [edit for alternatives in edits for edit in alternatives]
    for edit in chance.sample(singles, min(len(singles), _MAX_SINGLE_EDITS)):
        if smaller := step(edit, case):
            yield smaller
    # Several edits at once get past a fault that needs two numbers to change together.
    for _ in range(_WALKS if len(case.inputs) <= FEW_OPERANDS else 0):
        reached = case
        for alternatives in chance.sample(edits, min(len(edits), chance.randint(2, 8))):
            if smaller := step(
                alternatives[int(len(alternatives) * chance.random() ** 3)], reached
            ):
                reached = smaller
                yield smaller


def shrink(
    operator: Operator, domain: Domain, case: Case, fails: Callable[[Case], bool], deadline: float
) -> list[Case]:
    """Ever smaller cases that fail, beginning with `case`."""
    chain, tried, chance = [case], {case.id}, random.Random(case.id)
    while case.expect != "reject" and time.monotonic() < deadline:
        fresh = {each.id: each for each in _candidates(operator, domain, case, chance)}
        ranked = sorted((complexity(each), key) for key, each in fresh.items() if key not in tried)
        current = complexity(case)
        for size, key in ranked:
            if size >= current or time.monotonic() > deadline:
                return chain
            tried.add(key)
            if fails(fresh[key]):
                case = fresh[key]
                chain.append(case)
                break
        else:
            break
    return chain

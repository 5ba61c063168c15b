"""Refuses a declaration that no case can meet, before a run begins."""

from collections import Counter

from padcheck.reference.rules import InvalidArgument
from padcheck.validation.case.domain import Domain
from padcheck.validation.case.errors import BadInput, Unsupported
from padcheck.validation.generate.plan import seeded_sampler
from padcheck.validation.ops.drawing import drawn_once, nudged
from padcheck.validation.ops.model import evaluate
from padcheck.validation.ops.operator import Operator
from padcheck.validation.ops.partial_case import PartialCase

_DRAWS = 400


def require_a_case(operator: Operator, domain: Domain, name: str) -> None:
    """This runs a user's model, so only in workers."""
    sampler, reasons = seeded_sampler(domain, "probe", 300), Counter[str]()
    for turn in range(_DRAWS):
        fixed = nudged(PartialCase(), sampler) if turn % 2 else PartialCase()
        try:
            resolved = drawn_once(operator, sampler, fixed)
            if not operator.formula:
                evaluate(resolved)
            return
        except (InvalidArgument, Unsupported) as refusal:
            reasons[str(refusal)] += 1
    operands = ", ".join(operand.name for operand in operator.operands)
    cause = reasons.most_common(1)[0][0]
    raise BadInput(f"{name} has no valid call of {operator.name}({operands}); for one, {cause}")

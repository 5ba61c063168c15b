"""The fuzzer's cases a second, beside a plain Hypothesis loop over the same kernels."""

from __future__ import annotations

import time
from typing import NamedTuple

import hypothesis
import numpy as np
from hypothesis import strategies as st

from padcheck.device import Tensor
from padcheck.validation.case.case import Case
from padcheck.validation.check.expected import Scene
from padcheck.validation.check.pieces import Excuses
from padcheck.validation.generate.search import sampler_for
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.ops.drawing import draw as draw_case
from padcheck.validation.ops.hints import Hints
from padcheck.validation.runtimes.runtime import Request, Runtime
from padcheck.validation.targets.own import own_target

_MOST_ELEMENTS = 20_000  # as in the fuzzer's own draws


class Rate(NamedTuple):
    cases: int
    seconds: float
    median_elements: int

    @property
    def per_second(self) -> float:
        return self.cases / self.seconds


@st.composite
def _cases(draw: st.DrawFn) -> Case:
    operator = draw(st.sampled_from(list(OPERATORS.values())))
    case = draw_case(operator, sampler_for(draw, operator.whole, _MOST_ELEMENTS, []), Hints())
    if case is None or case.expect == "reject":
        hypothesis.reject()
    return case


def _check_plainly(case: Case, runtime: Runtime) -> None:
    """Upload, run each variant, download and compare: no guards, splits or workers."""
    target = own_target(case.op)
    problem = target.operator.problem(case)
    scene, operator = Scene(problem, Excuses()), target.operator_for(problem, runtime)
    pieces = scene.pieces(runtime.place([Request(x.nbytes) for x in problem.blocks]), False)
    written = [piece for piece in pieces if problem.blocks[piece.block].is_written]
    operands = *problem.inputs, *problem.outputs
    tensors = [Tensor(x.info, runtime.allocation(x.block), runtime.queue) for x in operands]
    for piece in pieces:
        runtime.write(piece.block, 0, piece.before)
    for variant in filter(operator.force, operator.variants):
        operator.run_op(tensors)
        for piece in written:
            if not scene.agrees(piece, runtime.read(piece.block, 0, len(piece.after))):
                raise AssertionError(f"{variant} is wrong for {case.to_json()}")
            runtime.write(piece.block, 0, piece.before)


def plain_loop(runtime: Runtime, seconds: float) -> Rate:
    sizes: list[int] = []

    @hypothesis.settings(
        max_examples=200,
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    @hypothesis.given(_cases())
    def loop(case: Case) -> None:
        _check_plainly(case, runtime)
        sizes.append(case.elements)

    began = time.monotonic()
    while time.monotonic() - began < seconds:
        loop()
    return Rate(len(sizes), time.monotonic() - began, int(np.median(sizes)))

"""The fuzzer's cases a second, beside a plain Hypothesis loop over the same kernels."""

from __future__ import annotations

import time
from typing import NamedTuple

import hypothesis
import numpy as np
import pyopencl as cl
import pyopencl.array as cl_array
from hypothesis import strategies as st

from padcheck import device
from padcheck.validation.cases.case import Case
from padcheck.validation.checking.scene import Scene
from padcheck.validation.generation.domain import Domain
from padcheck.validation.generation.sampler import Hints
from padcheck.validation.generation.search import sampler_for
from padcheck.validation.operators import OPERATORS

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
    op, kind = draw(st.sampled_from(list(OPERATORS.items())))
    return kind.draw(sampler_for(draw, Domain.whole(op, kind), _MOST_ELEMENTS, []), Hints())


def _check_plainly(case: Case, queue: cl.CommandQueue, context: device.CompileContext) -> None:
    """Upload, run each variant, download and compare: no poison, guards, splits or workers."""
    problem = case.problem()
    scene = Scene(problem, tolerant=False)
    contents = [*scene.allocations, np.zeros(problem.output.allocation, scene.dtype.bits)]
    operator = case.configured(problem.infos, context)
    sources = [cl_array.to_device(queue, content) for content in contents[: len(problem.sources)]]
    for variant in operator.variants:
        if operator.force(variant):
            arrays = [*sources, cl_array.to_device(queue, contents[len(sources)])]
            pairs = zip(problem.infos, arrays, strict=True)
            operator.run_op([device.Tensor(info, array.base_data, queue) for info, array in pairs])
            if not np.array_equal(problem.region.view(arrays[-1].get()), scene.expected):
                raise AssertionError(f"{variant} is wrong for {case.to_json()}")


def plain_loop(queue: cl.CommandQueue, context: device.CompileContext, seconds: float) -> Rate:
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
        _check_plainly(case, queue, context)
        sizes.append(case.elements)

    began = time.monotonic()
    while time.monotonic() - began < seconds:
        loop()
    return Rate(len(sizes), time.monotonic() - began, int(np.median(sizes)))

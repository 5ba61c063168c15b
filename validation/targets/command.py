"""A target whose kernel is in an agent."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from padcheck.validation.case.outcome import Failed
from padcheck.validation.case.spelling import counted
from padcheck.validation.ops.resolved import Operand, ResolvedCase
from padcheck.validation.runtimes.agent import frames
from padcheck.validation.runtimes.agent.memory import AgentRuntime, GuardHit
from padcheck.validation.runtimes.runtime import Runtime
from padcheck.validation.targets.target import Target


class CommandTarget(Target):
    def bound(self, resolved: ResolvedCase, runtime: Runtime) -> Callable[[], Any]:
        assert isinstance(runtime, AgentRuntime)
        return partial(self._in_agent, resolved, runtime)

    def _in_agent(self, resolved: ResolvedCase, runtime: AgentRuntime) -> None:
        def placed(operand: Operand) -> frames.Tensor:
            info, block = operand.info, operand.block
            front, allocated = runtime.margins[block].front, resolved.blocks[block].size
            return frames.Tensor(
                info.dtype, info.quantization, block, front, allocated, operand.given
            )

        inputs, outputs = list(map(placed, resolved.inputs)), list(map(placed, resolved.outputs))
        op, arguments = resolved.case.op, resolved.arguments
        try:
            runtime.call(frames.describe_call(self.name, op, inputs, outputs, arguments))
        except GuardHit as hit:
            block, offset = resolved.blocks[hit.block], hit.offset
            side = f"{counted(-offset, 'byte')} before the start" if offset < 0 else "past the end"
            place = f"{side} of {block.name}, at byte {offset:,} of 0..{block.nbytes - 1:,}"
            raise Failed("out_of_bounds", f"a guard page was hit {place}") from None

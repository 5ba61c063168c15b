"""A target whose kernel is in an agent."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from padcheck.validation.case.outcome import Failed
from padcheck.validation.ops.resolved import Placed, ResolvedCase
from padcheck.validation.runtimes.agent import frames
from padcheck.validation.runtimes.agent.memory import AgentRuntime, GuardHit
from padcheck.validation.runtimes.runtime import Runtime
from padcheck.validation.targets.target import Target, Variant


class CommandTarget(Target):
    def bound(
        self, resolved: ResolvedCase, runtime: Runtime, variant: Variant
    ) -> Callable[[], Any]:
        assert isinstance(runtime, AgentRuntime)
        return partial(self._in_agent, resolved, runtime, variant)

    def _in_agent(self, resolved: ResolvedCase, runtime: AgentRuntime, variant: Variant) -> None:
        def placed(tensor: Placed) -> frames.Tensor:
            info, block = tensor.info, tensor.block
            front, allocated = runtime.margins[block].front, resolved.blocks[block].size
            return frames.Tensor(
                info.dtype, info.quantization, block, front, allocated, tensor.given
            )

        inputs, outputs = list(map(placed, resolved.inputs)), list(map(placed, resolved.outputs))
        arguments = {**resolved.arguments, **resolved.named_extents, **variant}
        for side, tensors in ("input", resolved.inputs), ("output", resolved.outputs):
            arguments |= {f"{side}{at}_shape": x.shape for at, x in enumerate(tensors) if x.packed}
        try:
            runtime.call(
                frames.describe_call(self.name, resolved.case.op, inputs, outputs, arguments)
            )
        except GuardHit as hit:
            raise Failed(
                "out_of_bounds", resolved.blocks[hit.block].guard_message(hit.offset)
            ) from None

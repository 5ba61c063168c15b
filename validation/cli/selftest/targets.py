"""Each plant as a target."""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Any

from padcheck import device
from padcheck.reference.dtypes import Array
from padcheck.reference.rules import Status
from padcheck.validation.cli.selftest.catalogue import Plant
from padcheck.validation.cli.selftest.family import MOVERS, Mover
from padcheck.validation.cli.selftest.planted import LAUNCHERS
from padcheck.validation.targets.declaring import kernel_target, target
from padcheck.validation.targets.domains import TargetOptions
from padcheck.validation.targets.own import own_target
from padcheck.validation.targets.target import Target

_EVERYTHING = TargetOptions(
    strided=True, empty=True, wide=True, cropping=True, requantize=True, negative_indices=True
)


def _misjudge(fault: str) -> None:
    """Only padcheck's own operators are asked for verdicts, so these patch them in the worker."""
    if fault == "accepts_a_ring_too_wide":
        honest = device.FillBorder.validate

        def lenient(*arguments: Any, **keys: Any) -> Status:
            status = honest(*arguments, **keys)
            return Status() if status.rule == "ring_fits" else status

        device.FillBorder.validate = staticmethod(lenient)  # type: ignore[method-assign]
    else:
        configure: Any = device.Concatenate.configure

        def strict(
            self: Any, sources: Any, output: Any, axis: int, *more: Any, **keys: Any
        ) -> None:
            configure(self, sources, output, 99 if axis < 0 else axis, *more, **keys)

        device.Concatenate.configure = strict  # type: ignore[assignment]


def _on_bits(
    move: Mover, fault: str, case: Any, inputs: Sequence[Array], outputs: Sequence[Array]
) -> None:
    xs, outs = ([x.view(f"u{x.itemsize}") for x in side] for side in (inputs, outputs))
    move(fault, case, xs, outs)


def planted_target(plant: Plant) -> Target:
    if plant.kind == "wrong_verdict":
        _misjudge(plant.name)
        return own_target(plant.op, plant.name)
    if plant.op in LAUNCHERS:
        made = kernel_target(plant.op, **_EVERYTHING)(partial(LAUNCHERS[plant.op], plant.name))
    else:
        made = target(plant.op, **_EVERYTHING)(partial(_on_bits, MOVERS[plant.op], plant.name))
    return dataclasses.replace(made, name=plant.name)

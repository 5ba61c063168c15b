"""Other libraries on the same workload, each called as its own users would call it."""

from __future__ import annotations

import importlib.util
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeAlias

from padcheck.reference.dtypes import Array
from padcheck.validation.cli.bench import device_peers, host_peers
from padcheck.validation.cli.bench.contestant import Contestant
from padcheck.validation.ops.resolved import Problem, Role

# Takes `peer_view`'s case, and what the operator reads. Its call gives a list of outputs.
Peer: TypeAlias = Callable[[Any, Sequence[Array]], Contestant]

# Each with the module that it needs.
_ON_CPU: dict[str, tuple[str, Peer]] = {
    "numpy": ("numpy", host_peers.numpy_peer),
    "OpenCV": ("cv2", host_peers.opencv_peer),
    "torch": ("torch", partial(device_peers.torch_peer, "cpu", False)),
}
_ON_GPU: dict[str, tuple[str, Peer]] = {
    "torch": ("torch", partial(device_peers.torch_peer, "cuda", False)),
    "torch.compile": ("torch", partial(device_peers.torch_peer, "cuda", True)),
    "JAX": ("jax", device_peers.jax_peer),
    "CuPy": ("cupy", device_peers.cupy_peer),
}


def installed_peers(on_gpu: bool) -> dict[str, Peer]:
    peers = (_ON_GPU if on_gpu else _ON_CPU).items()
    return {name: peer for name, (module, peer) in peers if importlib.util.find_spec(module)}


def peer_view(problem: Problem) -> Any:
    """A target's view of the case, and what else the peers ask of it as plain Python values."""
    case = problem.for_target()
    case.number = None if case.constant is None else case.constant.item()
    case.limits = problem.dtype.limits if problem.requantizes else None
    case.in_place = problem.outputs[0].role is Role.IN_PLACE
    return case

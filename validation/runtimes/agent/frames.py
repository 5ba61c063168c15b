"""The agent's protocol. Nothing that an agent sends is trusted, least of all a length."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from typing import IO, Any, NamedTuple

import numpy as np

from padcheck.reference.dtypes import DataType, Quantization
from padcheck.reference.layout import Layout

VERSION = 1
MAGIC = b"PCHK"
_HEAD = struct.Struct("<4sIQ")
_HELLO = struct.Struct("<4Q")
_PAIR = struct.Struct("<2q")
_MAX_NOTE = 4096
_PAGE_SIZES = [1 << bits for bits in range(10, 17)]
_NONE, _MOST = -(2**63), 2**63 - 1


class Type(IntEnum):
    HELLO = 1
    RUN = 2
    DONE = 3
    ERROR = 4
    UNSUPPORTED = 5
    NO_MEMORY = 6
    GUARD = 7
    SIGNAL = 8
    MISUSE = 9


class Garbled(Exception):
    """The bytes are not the protocol. The message says what the agent did."""


class Frame(NamedTuple):
    type: Type
    payload: bytes

    @property
    def text(self) -> str:
        return self.payload.decode(errors="replace")

    @property
    def pair(self) -> tuple[int, int]:
        first, second = _PAIR.unpack(self.payload)
        return first, second


class Hello(NamedTuple):
    """`memory` and `program`, the hash of the agent's file, are 0 where it cannot tell."""

    page: int
    memory: int
    program: int
    machine: str
    # What else it says of itself: its guards, its device, its driver and its images.
    about: dict[str, str]


class Tensor(NamedTuple):
    """Its allocation of `allocated` elements starts `front` bytes into its block's pages."""

    dtype: DataType
    quantization: Quantization | None
    block: int
    front: int
    allocated: int
    layout: Layout


def read_frame(stream: IO[bytes], block_bytes: int = 0) -> Frame:
    """`block_bytes` is what a DONE frame must hold. Raises Garbled, or EOFError."""
    head = stream.read(_HEAD.size)
    if not MAGIC.startswith(head[: len(MAGIC)]):
        raise Garbled(f"wrote {head!r} to its standard output, where a frame should begin")
    if len(head) < _HEAD.size:
        raise EOFError("in the middle of a frame" if head else "without an answer")
    _, number, length = _HEAD.unpack(head)
    try:
        kind = Type(number)
    except ValueError:
        raise Garbled(f"sent a frame of the unknown type {number}") from None
    exact = {Type.DONE: block_bytes, Type.GUARD: _PAIR.size, Type.SIGNAL: _PAIR.size}.get(kind)
    if length > _MAX_NOTE if exact is None else length != exact:
        due = f"at most {_MAX_NOTE:,}" if exact is None else f"{exact:,}"
        raise Garbled(f"began a {kind.name} frame of {length:,} bytes, where {due} were due")
    payload = stream.read(length)
    if len(payload) < length:
        raise EOFError("in the middle of a frame")
    return Frame(kind, payload)


def read_hello(stream: IO[bytes]) -> Hello:
    kind, payload = read_frame(stream)
    if kind is not Type.HELLO:
        raise Garbled(f"began with a {kind.name} frame, not with HELLO")
    if (version := int.from_bytes(payload[:8], "little")) != VERSION:
        advice = "build it again with this padcheck's padcheck_agent.h"
        raise Garbled(f"speaks version {version} of the protocol, not {VERSION}; {advice}")
    if len(payload) < _HELLO.size:
        raise Garbled(f"sent a HELLO of only {len(payload)} bytes")
    _, page, memory, program = _HELLO.unpack_from(payload)
    if page not in _PAGE_SIZES:
        raise Garbled(f"gave {page:,} as its page size")
    machine, *entries = payload[_HELLO.size :].decode(errors="replace").split("\0")
    about = {key: value for key, _, value in (entry.partition("=") for entry in entries[::-1])}
    return Hello(page, min(memory, _MOST), program, about.get("machine", machine), about)


def _words(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}q", *numbers)


def _string(content: bytes | str) -> bytes:
    raw = content.encode() if isinstance(content, str) else content
    return _words(len(raw)) + raw + bytes(8 - len(raw) % 8)


def _tensor(tensor: Tensor) -> bytes:
    (shape, strides, offset), dtype = tensor.layout, tensor.dtype
    scale, zero_point = tensor.quantization or (0, 0)
    place = tensor.block, tensor.front, tensor.allocated, offset
    numbers = _words(zero_point, dtype.itemsize, *place, len(shape), *shape, *strides)
    return _string(dtype.value) + _string(struct.pack("<f", scale)) + numbers


def _integers(value: Any) -> Iterator[int]:
    if isinstance(value, tuple | list):
        for part in value:
            yield from _integers(part)
    else:
        yield _NONE if value is None else max(min(int(value), _MOST), -_MOST)


def _argument(value: Any) -> bytes:
    if isinstance(value, np.generic):
        return _string(value.tobytes())
    return _string(str(value) if isinstance(value, str | float) else _words(*_integers(value)))


def describe_call(
    target: str,
    op: str,
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    arguments: Mapping[str, Any],
) -> bytes:
    parts = [_string(target), _string(op), _words(len(inputs), len(outputs), len(arguments))]
    parts += map(_tensor, (*inputs, *outputs))
    parts += (_string(name) + _argument(value) for name, value in arguments.items())
    return b"".join(parts)


def begin_run(sizes: Sequence[int], call: bytes) -> bytes:
    """A RUN frame up to its blocks' bytes, which have these sizes."""
    words = _words(len(sizes), *sizes) + call
    return (
        _HEAD.pack(MAGIC, Type.RUN, 8 + len(words) + sum(sizes)) + _words(len(words) // 8) + words
    )

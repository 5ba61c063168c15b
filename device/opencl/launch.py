"""One kernel launch as plain data, and the structs of kernels/common.cl."""

from __future__ import annotations

import struct
from collections.abc import Callable, Sequence
from typing import NamedTuple

from padcheck.device.lookup import lookup_table
from padcheck.device.move import Axis, Job, Move
from padcheck.reference.dtypes import Array
from padcheck.reference.tensor_info import MAX_RANK

# Larger windows run in parts, so work-item numbers and output indices always fit an int.
MAX_ELEMENTS = 1 << 30
# Source extents and amounts below this fold in an int too.
NARROW = 1 << 29
MAX_SOURCES = 8
# The arguments of the kernels that every device must run: ring_elements.cl has most.
MAX_ARGUMENT_BYTES = 712

_MODES = {"constant": 0, "reflect": 1, "symmetric": 2, "edge": 3, "wrap": 4}
_ELEMENTS = {1: "uchar", 2: "ushort", 4: "uint", 8: "ulong"}
_AXIS_FIELDS = 7


class Program(NamedTuple):
    """The kernel `name` of kernels/`name`.cl. No shape is ever among the defines."""

    name: str
    defines: tuple[tuple[str, object], ...]

    @classmethod
    def of(cls, name: str, itemsize: int, **defines: object) -> Program:
        defines = {"ELEMENT": _ELEMENTS[itemsize], "INDEX": "int", "LOOKUP": 0, **defines}
        return cls(name, tuple(defines.items()))


class Launch(NamedTuple):
    """The kernel's arguments are the `destination`, the `sources`, the `tables`, and the `plan`.

    A source of None is a null pointer. A kernel with `local_bytes` needs its whole `group`;
    any other runs in smaller groups too.
    """

    program: Program
    work_items: int
    group: int
    sources: tuple[int | None, ...]
    tables: tuple[Array, ...]
    plan: bytes
    destination: int = -1
    local_bytes: int = 0


class Variant(NamedTuple):
    """`launches` gives None for a job it cannot run. `suits(job, on_gpu)` says if it is fast.

    One that `is_costly` takes milliseconds to prepare, however small the job. One that `is_rare`
    takes so few layouts that a plan may have none of them.
    """

    name: str
    launches: Callable[[Job], list[Launch] | None]
    suits: Callable[[Job, bool], bool]
    is_costly: bool = False
    is_rare: bool = False


def longs(*fields: int) -> bytes:
    return struct.pack(f"={len(fields)}q", *fields)


def as_long(bits: int) -> int:
    return bits - (bits >> 63 << 64)


def repeated(bits: int, itemsize: int) -> int:
    """Eight bytes full of one element."""
    return bits * (((1 << 64) - 1) // ((1 << 8 * itemsize) - 1))


def divider(by: int) -> tuple[int, int, int]:
    """n // by == n * magic >> (31 + shift) for every n below 2^31."""
    shift = (by - 1).bit_length()
    return by, -(-(1 << 31 + shift) // by), shift


def walk(move: Move, axes: Sequence[Axis]) -> list[int]:
    """The fields of a Walk over `axes`."""
    fields = [move.out_offset, move.offset, _MODES[move.mode], as_long(move.constant), len(axes)]
    for axis in reversed(axes):
        fields += divider(axis.extent)
        fields += axis[1:]
    return fields + [0] * (_AXIS_FIELDS * (MAX_RANK - len(axes)))


def is_narrow(move: Move) -> bool:
    return all(axis.is_plain or max(axis.size, abs(axis.before)) < NARROW for axis in move.axes)


def move_launch(
    name: str, move: Move, itemsize: int, items: int, group: int, plan: bytes, **defines: object
) -> Launch:
    """A launch of a kernel that runs one move, requantizing or not."""
    tables = (lookup_table(move.requantization),) if move.requantization else ()
    program = Program.of(name, itemsize, LOOKUP=len(tables), **defines)
    return Launch(program, items, group, (move.source,), tables, plan, move.destination)


def all_sources(moves: Sequence[Move]) -> tuple[int, ...]:
    """The arguments for SOURCE_PARAMETERS. Unused ones repeat the first."""
    return tuple(move.source for move in moves) + (moves[0].source,) * (MAX_SOURCES - len(moves))


def ceil_div(number: int, by: int) -> int:
    return -(-number // by)

"""The four sides of a ring or a halo around an XY plane."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

from padcheck.reference.rules import Rule, whole_numbers

BORDER_FORM = Rule("border_form", "A border or a halo is 1, 2 or 4 numbers, none negative.")


@dataclass(frozen=True, init=False)
class BorderSize:
    """BorderSize(all), BorderSize(vertical, horizontal) or BorderSize(top, right, bottom, left)."""

    top: int
    right: int
    bottom: int
    left: int

    def __init__(self, *sides: Any) -> None:
        given = sides[0] if len(sides) == 1 and isinstance(sides[0], Iterable) else sides
        numbers = whole_numbers(given, "a border's sides") if sides else (0,)
        if len(numbers) not in (1, 2, 4) or min(numbers) < 0:
            raise BORDER_FORM.broken(f"border {list(numbers)} is not 1, 2 or 4 numbers from 0 up")
        self.__dict__.update(zip(("top", "right", "bottom", "left"), numbers * 4, strict=False))

    def __iter__(self) -> Iterator[int]:
        return iter((self.top, self.right, self.bottom, self.left))

    def limit(self, room: BorderLike) -> BorderSize:
        """This border, with each side shrunk to fit `room`."""
        return BorderSize(*map(min, self, BorderSize(room)))

    def around(self, shape: Sequence[int]) -> tuple[int, ...]:
        """The shape of a region together with this border."""
        *planes, height, width = shape
        return (*planes, self.top + height + self.bottom, self.left + width + self.right)


BorderLike: TypeAlias = BorderSize | int | Sequence[int]
NO_BORDER = BorderSize(0)

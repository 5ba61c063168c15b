"""Valid calls of pad and fill_border."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from padcheck.reference.border import BorderLike, BorderSize
from padcheck.reference.constants import constant_bits
from padcheck.reference.layout import Layout
from padcheck.reference.rules import Rule, is_unordered, known_mode, whole_number, whole_numbers
from padcheck.reference.tensor_info import RANK, TensorInfo
from padcheck.reference.validity.output import checked_output, require_no_overlap, require_shape
from padcheck.reference.validity.shapes import Shape, axis_number, only_shape

PAD_MODES = ("constant", "reflect", "symmetric", "edge", "wrap")

PADDING_FORM = Rule("padding_form", "There is one (before, after) pair for each axis.")
CROP_FITS = Rule("crop_fits", "On every axis, extent + before + after is not negative.")
SOMETHING_TO_REPEAT = Rule(
    "something_to_repeat", "Only constant mode pads an axis that has nothing left."
)

Padding: TypeAlias = tuple[tuple[int, int], ...]
PaddingLike: TypeAlias = (
    int | Sequence[int] | Sequence[Sequence[int]] | Mapping[int, int | Sequence[int]]
)


class PadCall(NamedTuple):
    output: TensorInfo
    padding: Padding
    mode: str
    constant: int


def padding_pairs(padding: Any, rank: int) -> Padding:
    """One pair for each axis, from that or from numpy's short forms: a number, a pair, a dict."""
    if isinstance(padding, Mapping):
        named = {axis_number(axis, rank): amounts for axis, amounts in padding.items()}
        each = [named.get(axis, 0) for axis in range(rank)]
        padding = [amounts if isinstance(amounts, Iterable) else [amounts] for amounts in each]
    if is_unordered(padding):
        raise PADDING_FORM.broken(f"padding {padding!r} is a set, which has no order")
    if isinstance(padding, np.ndarray):
        padding = padding.tolist()
    if not isinstance(padding, Iterable):
        padding = [whole_number(padding, "the padding")]
    rows = list(padding)
    if rows and not any(isinstance(row, Iterable) for row in rows):
        rows = [rows]
    pairs = [whole_numbers(row, "padding amounts") for row in rows]
    if len(pairs) not in (1, rank) or any(len(pair) not in (1, 2) for pair in pairs):
        raise PADDING_FORM.broken(f"padding {padding!r} is not a pair for each of {rank} axes")
    return tuple((pair[0], pair[-1]) for pair in pairs) * (rank // len(pairs) if pairs else 0)


def _padded_shape(source: Shape, pairs: Padding, mode: str) -> Shape:
    shape = []
    for axis, (extent, (before, after)) in enumerate(zip(source, pairs, strict=True)):
        if extent + before + after < 0:
            raise CROP_FITS.broken(f"({before}, {after}) crops axis {axis} past its {extent}")
        kept = extent + min(before, 0) + min(after, 0)
        if mode != "constant" and kept <= 0 < max(before, after):
            raise SOMETHING_TO_REPEAT.broken(
                f"{mode} by ({before}, {after}) has nothing left of axis {axis}, of extent {extent}"
            )
        shape.append(extent + before + after)
    return tuple(shape)


def pad_shapes(shapes: Sequence[Shape], padding: PaddingLike, mode: str) -> list[Shape]:
    source = only_shape(shapes)
    return [_padded_shape(source, padding_pairs(padding, len(source)), known_mode(mode, PAD_MODES))]


def check_pad(
    source: TensorInfo, output: TensorInfo | None, padding: PaddingLike, mode: str, constant: Any
) -> PadCall:
    source.check()
    pairs, mode = padding_pairs(padding, source.rank), known_mode(mode, PAD_MODES)
    shape = _padded_shape(source.shape, pairs, mode)
    output = checked_output(output, source, shape)
    require_shape(output, shape)
    return PadCall(output, pairs, mode, constant_bits(constant, source.dtype, source.quantization))


BORDER_MODES = ("constant", "replicate", "undefined")

RING_FITS = Rule("ring_fits", "The ring fits the allocated plane.")


class FillBorderCall(NamedTuple):
    output: TensorInfo
    border: BorderSize
    mode: str
    constant: int

    @property
    def valid(self) -> Layout:
        return self.output.layout.window(*self.output.valid_region)

    @property
    def ringed(self) -> Layout:
        """The valid region together with its ring."""
        valid = self.valid
        corner = (0,) * (self.output.rank - 2) + (-self.border.top, -self.border.left)
        return valid.window(corner, self.border.around(valid.shape))


def _require_planes(tensor: TensorInfo) -> None:
    tensor.check()
    if tensor.rank < 2:
        raise RANK.broken(f"rank {tensor.rank} has no XY plane to put a ring around")


def inside_ring(tensor: TensorInfo, border: BorderLike) -> TensorInfo:
    """The sub-tensor that is left of `tensor` without its outermost ring."""
    _require_planes(tensor)
    top, right, bottom, left = BorderSize(border)
    *planes, height, width = tensor.shape
    if top + bottom > height or left + right > width:
        raise RING_FITS.broken(
            f"ring {[top, right, bottom, left]} does not fit a plane of {height} by {width}"
        )
    start = [0] * len(planes) + [top, left]
    return tensor.sub_tensor(start, [*planes, height - top - bottom, width - left - right])


def check_fill_border(
    tensor: TensorInfo, border: BorderLike, mode: str, constant: Any
) -> FillBorderCall:
    _require_planes(tensor)
    border = BorderSize(border)
    mode = known_mode(mode, BORDER_MODES)
    room = tensor.room_around(tensor.valid_region)
    if border.limit(room) != border:
        raise RING_FITS.broken(f"ring {list(border)} is wider than the {list(room)} allocated")
    require_no_overlap(tensor)
    height, width = tensor.valid_region.shape[-2:]
    if mode == "replicate" and (
        (height == 0 and border.top + border.bottom) or (width == 0 and border.left + border.right)
    ):
        raise SOMETHING_TO_REPEAT.broken(f"a valid region of {height} by {width} has no edge")
    bits = constant_bits(constant, tensor.dtype, tensor.quantization)
    return FillBorderCall(tensor, border, mode, bits)

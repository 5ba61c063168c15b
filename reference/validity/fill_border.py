"""Valid calls of fill_border."""

from __future__ import annotations

from typing import Any, NamedTuple

from padcheck.reference.border import BorderLike, BorderSize
from padcheck.reference.constants import constant_bits
from padcheck.reference.layout import Layout
from padcheck.reference.rules import Rule, known_mode
from padcheck.reference.tensor_info import RANK, TensorInfo
from padcheck.reference.validity.output import require_no_overlap
from padcheck.reference.validity.pad import SOMETHING_TO_REPEAT

MODES = ("constant", "replicate", "undefined")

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
    mode = known_mode(mode, MODES)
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

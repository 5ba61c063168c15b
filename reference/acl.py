"""Conversion from the Arm Compute Library's conventions."""

from collections.abc import Sequence

from padcheck.reference.rules import is_unordered
from padcheck.reference.validity.borders import PADDING_FORM, Padding, padding_pairs


def from_acl_padding(padding: Sequence[Sequence[int]], rank: int) -> Padding:
    """A Compute Library padding list (x first, perhaps short) as one pair for each numpy axis."""
    if is_unordered(padding):
        raise PADDING_FORM.broken(f"padding {padding!r} is not a list of pairs")
    if len(padding) > rank:
        raise PADDING_FORM.broken(f"{len(padding)} pairs are too many for rank {rank}")
    return padding_pairs([*padding, *[(0, 0)] * (rank - len(padding))], rank)[::-1]

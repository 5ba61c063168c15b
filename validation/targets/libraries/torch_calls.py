"""Each operator as the users of PyTorch write it.

The parameters are those of padcheck.reference. A result may be a view of its source.
"""

from typing import Any

import torch


def pad(x: Any, padding: Any, mode: str, constant: Any) -> Any:
    """torch folds only the last three axes of a batch, so the padded ones go there by threes."""
    if mode == "constant":  # F.pad takes the constant as a float
        return torch.constant_pad_nd(x, [n for pair in padding[::-1] for n in pair], constant)
    mode = {"reflect": "reflect", "edge": "replicate", "wrap": "circular"}[mode]
    waiting = [axis for axis, pair in enumerate(padding) if any(pair)]
    while waiting:
        axes, waiting = waiting[-3:], waiting[:-3]
        last = list(range(x.ndim - len(axes), x.ndim))
        moved = x.movedim(axes, last)
        batch = moved.shape[: last[0]]
        if len(batch) not in (1, 2):
            moved = moved.reshape(-1, *moved.shape[last[0] :])
        moved = torch.nn.functional.pad(moved, [n for a in axes[::-1] for n in padding[a]], mode)
        x = moved.reshape(*batch, *moved.shape[-len(axes) :]).movedim(last, axes)
    return x


def fill_border(x: Any, border: Any, mode: str, constant: Any) -> Any:
    top, right, bottom, left = border
    for axis, first, count in (
        (-1, 0, left),
        (-1, -right, right),
        (-2, 0, top),
        (-2, -bottom, bottom),
    ):
        ring = x.narrow(axis, first, count)
        if count and mode == "replicate":
            ring.copy_(x.narrow(axis, first - 1 if first else count, 1).clone())
        elif count and mode == "constant":
            ring.fill_(constant)
    return x


def concatenate(arrays: Any, axis: int) -> Any:
    return torch.cat(arrays, axis)


def copy(x: Any) -> Any:
    return x


def transpose(x: Any, axes: Any) -> Any:
    return x.permute(axes or tuple(range(x.ndim))[::-1])


def strided_slice(x: Any, start: Any, stop: Any, step: Any) -> Any:
    """torch has no negative steps."""
    for axis, part in enumerate(map(slice, start, stop, step or [1] * x.ndim)):
        taken = range(x.shape[axis])[part]
        if taken.step < 0:
            part = slice(taken[-1], taken[0] + 1, -taken.step) if taken else slice(0)
        x = x[(*[slice(None)] * axis, part)]
    backwards = [axis for axis, each in enumerate(step or ()) if each and each < 0]
    return x.flip(backwards) if backwards else x


def flip(x: Any, axes: Any) -> Any:
    return x.flip(tuple(range(x.ndim)) if axes is None else axes)


def roll(x: Any, shifts: Any) -> Any:
    axes = [axis for axis, shift in enumerate(shifts) if shift] or [0]
    return x.roll([shifts[axis] for axis in axes], axes)


def tile(x: Any, repeats: Any) -> Any:
    return x.repeat(repeats)


def reshape(x: Any, shape: Any) -> Any:
    return x.reshape(shape)


def split(x: Any, sizes: Any, axis: int) -> Any:
    return torch.split_with_sizes_copy(x, sizes, axis)


def stack(arrays: Any, axis: int) -> Any:
    return torch.stack(arrays, axis)


def space_to_depth(x: Any, block: int, layout: str, order: str) -> Any:
    """torch has NHWC as a channels-last view of NCHW, and only the order crd."""
    x = x if layout == "nchw" else x.permute(0, 3, 1, 2)
    y = torch.pixel_unshuffle(x, block)
    if order == "dcr":
        y = y.unflatten(1, (x.shape[1], block**2)).transpose(1, 2).flatten(1, 2)
    return y if layout == "nchw" else y.permute(0, 2, 3, 1)


def depth_to_space(x: Any, block: int, layout: str, order: str) -> Any:
    x = x if layout == "nchw" else x.permute(0, 3, 1, 2)
    if order == "dcr":
        x = x.unflatten(1, (block**2, x.shape[1] // block**2)).transpose(1, 2).flatten(1, 2)
    y = torch.pixel_shuffle(x, block)
    return y if layout == "nchw" else y.permute(0, 2, 3, 1)


def im2col(
    x: Any, kernel: Any, stride: Any, dilation: Any, padding: Any, layout: str, constant: Any
) -> Any:
    (top, bottom), (left, right) = padding
    unfolds = layout == "nchw" and (x.is_floating_point() or x.is_complex())
    if unfolds and not constant and (top, left) == (bottom, right):
        return torch.nn.functional.unfold(x, kernel, dilation, (top, left), stride)
    x = x if layout == "nchw" else x.permute(0, 3, 1, 2)
    x = torch.constant_pad_nd(x, (left, right, top, bottom), constant)
    for axis, taps, step, gap in zip((2, 3), kernel, stride, dilation, strict=True):
        x = x.unfold(axis, (taps - 1) * gap + 1, step)[..., ::gap]
    x = x.permute((0, 1, 4, 5, 2, 3) if layout == "nchw" else (0, 2, 3, 4, 5, 1))
    return x.flatten(4).flatten(1, 3) if layout == "nchw" else x.flatten(3).flatten(1, 2)


def pack_channels(x: Any, block: int, axis: int, constant: Any) -> Any:
    axis %= x.ndim
    if spare := -x.shape[axis] % block:
        x = torch.constant_pad_nd(x, [0, 0] * (x.ndim - 1 - axis) + [0, spare], constant)
    return x.unflatten(axis, (x.shape[axis] // block, block)).movedim(axis + 1, -1)


def unpack_channels(x: Any, channels: int, axis: int) -> Any:
    axis %= x.ndim - 1
    return x.movedim(-1, axis + 1).flatten(axis, axis + 1).narrow(axis, 0, channels)


def gather(x: Any, indices: Any, axis: int) -> Any:
    shape = (*x.shape[:axis], *indices.shape, *x.shape[axis:][1:])
    return x.index_select(axis, indices.reshape(-1)).reshape(shape)


def index(x: Any, indices: Any, axis: int) -> Any:
    return x[(*[slice(None)] * (axis % x.ndim), indices)]


def scatter(updates: Any, indices: Any, out: Any, axis: int) -> Any:
    return out.index_copy_(axis, indices.long(), updates)


def index_put(updates: Any, indices: Any, out: Any, axis: int) -> Any:
    out[(*[slice(None)] * (axis % out.ndim), indices)] = updates
    return out


def dense(results: Any) -> Any:
    """The results in memory of their own, so that the elements of a view are really moved."""
    several = results if isinstance(results, list | tuple) else [results]
    return [x.clone(memory_format=torch.contiguous_format) for x in several]


def on_device(x: Any, device: str) -> Any:
    """A copy on the device, with the same strides."""
    whole = x.as_strided((x.untyped_storage().nbytes() // x.itemsize,), (1,), 0)
    return whole.to(device).as_strided(x.shape, x.stride(), x.storage_offset())

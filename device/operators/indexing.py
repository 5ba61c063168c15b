"""Gather and scatter, whose addresses depend on data and so are no moves."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from padcheck.device.lowered import Shaped, apply
from padcheck.device.move import Indexed, Job
from padcheck.device.opencl.choice import BY_INDEX
from padcheck.device.operators.joining import copy
from padcheck.device.tensor import AnyArray, as_array, info_of
from padcheck.device.window import Window
from padcheck.reference.tensor_info import TensorInfo
from padcheck.reference.validity import indexing as validity
from padcheck.reference.validity.indexing import check_index_tensor, gather_shapes, scatter_shapes
from padcheck.reference.validity.shapes import axis_number, require_count


class _Gather(Shaped):
    """The iteration space is the output's shape."""

    _variants = BY_INDEX

    def _check(self, infos: Sequence[TensorInfo]) -> Sequence[TensorInfo]:
        source, indices, output = infos
        check_index_tensor(indices)
        self._axis = axis_number(self._arguments["axis"], source.rank)
        return super()._check([source, output])

    def _indexed(self, x: TensorInfo, indices: TensorInfo, out: TensorInfo) -> Indexed:
        return Indexed(x.layout, out.layout, indices.layout, self._axis, indices.dtype, False)

    def _job(self, infos: Sequence[TensorInfo], window: Window) -> Job:
        return Job(infos[0].dtype.itemsize, (), indexed=self._indexed(*infos).within(window))


class _Scatter(_Gather):
    """The iteration space is the shape of the updates."""

    def _operands(
        self, inputs: Sequence[TensorInfo], outputs: Sequence[TensorInfo]
    ) -> Sequence[TensorInfo]:
        require_count([info.shape for info in inputs], 2)
        return [*inputs, *outputs[:1]]

    def _space(self, infos: Sequence[TensorInfo]) -> Sequence[int]:
        return infos[0].shape

    def _indexed(self, x: TensorInfo, indices: TensorInfo, out: TensorInfo) -> Indexed:
        return Indexed(out.layout, x.layout, indices.layout, self._axis, indices.dtype, True)


GATHER = partial(_Gather, gather_shapes)
SCATTER = partial(_Scatter, scatter_shapes)


def _require_valid_on_device(indices: AnyArray, table: AnyArray, axis: int, distinct: bool) -> None:
    """The host back end looks at its indices itself. A device's must be waited for and fetched."""
    if any(isinstance(as_array(x), np.ndarray) for x in (indices, table)):
        return
    check_index_tensor(info_of(indices))
    extent = table.shape[axis_number(axis, table.ndim)]
    if indices.size:
        dense = indices if indices.flags.c_contiguous else copy(indices)
        validity.check_indices(dense.get(), extent, distinct)


def gather(
    x: AnyArray,
    indices: AnyArray,
    axis: int = 0,
    *,
    out: AnyArray | None = None,
    check_indices: bool = True,
) -> AnyArray:
    """`np.take`. An index out of range is refused.

    On a device, `check_indices=False` saves the wait for the indices; a bad one then gives zeros.
    """
    if check_indices:
        _require_valid_on_device(indices, x, axis, distinct=False)
    return apply(GATHER, [x, indices], out, axis=axis)


def scatter(
    updates: AnyArray,
    indices: AnyArray,
    axis: int = 0,
    *,
    out: AnyArray,
    check_indices: bool = True,
) -> AnyArray:
    """out[..., indices[i], ...] = updates[..., i, ...]. The rest of `out` is kept.

    An index that is out of range or repeated is refused. On a device, `check_indices=False` saves
    the wait for the indices. The first kind is then skipped, and of the second any one wins.
    """
    if check_indices:
        _require_valid_on_device(indices, out, axis, distinct=True)
    return apply(SCATTER, [updates, indices], out, axis=axis)

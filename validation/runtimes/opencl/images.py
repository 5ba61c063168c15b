"""Blocks that are OpenCL images."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyopencl as cl

from padcheck.reference.dtypes import Array, DataType
from padcheck.reference.layout import Layout
from padcheck.validation.case.packed import IMAGE_TYPES, Image
from padcheck.validation.runtimes.host import HostRuntime
from padcheck.validation.runtimes.runtime import Guard, Margins, Request, Runtime, Wrapping

_CHANNELS = {"f2": "HALF_FLOAT", "f4": "FLOAT"} | {
    f"{kind}{size}": f"{word}_INT{8 * size}"
    for kind, word in (("i", "SIGNED"), ("u", "UNSIGNED"))
    for size in (1, 2, 4)
}
_ON_PAGES = "canaries and guard pages, but the device may ignore or clamp an access outside one"
_SIMULATED = "the simulator, which sees races and a write outside one, but no read"


def _format(dtype: DataType) -> cl.ImageFormat:
    channel = getattr(cl.channel_type, _CHANNELS[dtype.storage.str[1:]])
    return cl.ImageFormat(cl.channel_order.RGBA, channel)


class WithImages(Wrapping):
    """Images have exactly their tensors' sizes, since kernels rely on the sampler's border.

    They lie on the guarded pages of `host` if the device works there directly, as a CPU may.
    """

    def __init__(self, inner: Runtime, host: HostRuntime | None = None) -> None:
        super().__init__(inner)
        self._images: dict[int, Any] = {}
        self._host, device = host, self.queue.device
        flags, kind = cl.mem_flags.READ_WRITE, cl.mem_object_type.IMAGE2D
        formats = cl.get_supported_image_formats(self.queue.context, flags, kind)
        self.abilities = inner.abilities._replace(
            image_types=tuple(dtype for dtype in IMAGE_TYPES if _format(dtype) in formats),
            max_image=(device.image2d_max_width, device.image2d_max_height),
        )
        if host and not self._works_on_pages():
            self._host = None
        if self._host or inner.abilities.is_simulated:
            self.abilities = self.abilities._replace(
                image_checks=_ON_PAGES if self._host else _SIMULATED
            )

    def _works_on_pages(self) -> bool:
        image = Image(3, 5, DataType.UINT8)
        _, (front, _) = self.place([Request(60, x, image=image) for x in (Guard.FRONT, Guard.BACK)])
        self.write(0, 0, np.full(60, 3, np.uint8))
        self.write(1, front, np.full(60, 2, np.uint8))
        places: Any = {"src_origin": (0, 0), "dest_origin": (0, 0), "region": (5, 3)}
        cl.enqueue_copy(self.queue, self._images[1], self._images[0], **places).wait()
        return bool((self.read(1, front, 60) == 3).all())

    def place(self, requests: Sequence[Request]) -> list[Margins]:
        self._images = {}
        inner = [x._replace(size=0) if x.image and not self._host else x for x in requests]
        margins = self._inner.place(inner)
        for block, request in enumerate(requests):
            if image := request.image:
                pages = self._host.allocation(block) if self._host else None
                flags = cl.mem_flags.READ_WRITE | cl.mem_flags.USE_HOST_PTR * bool(self._host)
                shape, form = (image.width, image.height), _format(image.dtype)
                self._images[block] = cl.create_image(
                    self.queue.context, flags, form, shape, hostbuf=pages
                )
                margins[block] = margins[block] if self._host else Margins(0, 0)
        return margins

    def write(self, block: int, offset: int, content: Array) -> None:
        if self._host or (image := self._images.get(block)) is None:
            return super().write(block, offset, content)
        cl.enqueue_copy(self.queue, image, content, origin=(0, 0), region=image.shape)

    def read(self, block: int, offset: int, count: int) -> Array:
        if self._host or (image := self._images.get(block)) is None:
            return super().read(block, offset, count)
        content = np.empty(count, np.uint8)
        cl.enqueue_copy(self.queue, content, image, origin=(0, 0), region=image.shape)
        return content

    def start(self) -> None:
        self._inner.waived = self.waived
        super().start()

    def allocation(self, block: int) -> Any:
        return self._images.get(block) or self._inner.allocation(block)

    def view(self, block: int, layout: Layout, dtype: DataType) -> Any:
        return self._images.get(block) or self._inner.view(block, layout, dtype)

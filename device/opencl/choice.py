"""The kernel variants that each kind of operator may run as. The first that suits is chosen."""

from padcheck.device.opencl.blends import BLENDS
from padcheck.device.opencl.elements import ELEMENTS
from padcheck.device.opencl.flat import FLAT
from padcheck.device.opencl.indexed import INDEXED, INDEXED_PIECES, INDEXED_ROWS
from padcheck.device.opencl.joined import JOINED
from padcheck.device.opencl.pattern import PATTERN
from padcheck.device.opencl.pieces import PIECES
from padcheck.device.opencl.rings import RING_ELEMENTS, RING_ROWS
from padcheck.device.opencl.rows import ROWS
from padcheck.device.opencl.tiles import TILES

ONE_SOURCE = (PATTERN, BLENDS, PIECES, TILES, ROWS, ELEMENTS)
MANY_SOURCES = (PATTERN, BLENDS, JOINED, PIECES, TILES, ROWS, ELEMENTS)
MANY_OUTPUTS = (PIECES, TILES, ROWS, ELEMENTS)
RINGS = (RING_ELEMENTS, RING_ROWS, ELEMENTS)
RESHAPES = (*ONE_SOURCE, FLAT)
BY_INDEX = (INDEXED_PIECES, INDEXED_ROWS, INDEXED)

"""Each kind of job's variants, best first. The first that suits the device and fits is chosen."""

from padcheck.device.opencl.apart import apart
from padcheck.device.opencl.blends import BLENDS
from padcheck.device.opencl.cache_tiles import CACHE_TILES
from padcheck.device.opencl.elements import ELEMENTS
from padcheck.device.opencl.flat import FLAT
from padcheck.device.opencl.indexed import INDEXED, INDEXED_PIECES, INDEXED_ROWS
from padcheck.device.opencl.indexed_lines import INDEXED_LINES
from padcheck.device.opencl.joined import JOINED
from padcheck.device.opencl.pattern import PATTERN
from padcheck.device.opencl.pieces import PIECES
from padcheck.device.opencl.rings import RING_ELEMENTS, RING_ROWS
from padcheck.device.opencl.rows import ROWS
from padcheck.device.opencl.squares import SQUARES
from padcheck.device.opencl.tiles import TILES
from padcheck.device.opencl.words import WORDS

ONE_SOURCE = (WORDS, PATTERN, TILES, SQUARES, BLENDS, CACHE_TILES, PIECES, ROWS, ELEMENTS)
_APART = apart(ONE_SOURCE)
MANY_SOURCES = (TILES, BLENDS, CACHE_TILES, JOINED, _APART, PIECES, ROWS, ELEMENTS)
MANY_OUTPUTS = (TILES, CACHE_TILES, JOINED, _APART, PIECES, ROWS, ELEMENTS)
RINGS = (RING_ELEMENTS, RING_ROWS, ELEMENTS)
RESHAPES = (*ONE_SOURCE, FLAT)
BY_INDEX = (INDEXED_LINES, INDEXED_PIECES, SQUARES, INDEXED_ROWS, INDEXED)

"""The registry. The runner, the checks and the reports know operators only through it."""

from padcheck.validation.cases.case import Case
from padcheck.validation.operators import concatenate, copying, fill_border, pad

OPERATORS: dict[str, type[Case]] = {
    "pad": pad.PadCase,
    "fill_border": fill_border.FillBorderCase,
    "concatenate": concatenate.ConcatenateCase,
    "copy": copying.CopyCase,
}

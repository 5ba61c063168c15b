"""The right values of the reported cases, from an index formula for each."""

import numpy as np
import pytest

from padcheck.validation.generate.plan import corpus
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.ops.model import origins

CASES = {case.name: case for case in corpus()}
# For each element of the first output: the number, in C order, of the element that it comes from.
ORIGINS = {
    "unit axes among the permuted ones": lambda n, h, w, c: 2 * n + c,
    "a permutation that is not its own inverse": lambda n, h, w, c: 12 * c + 4 * h + w,
    "equal extents swapped": lambda y, x: 64 * x + y,
    "a negative axis in the permutation": lambda x: x,
    "a start on the outermost of four axes": lambda n, c, y, x: 4096 * (3 + c) + 64 * y + x,
    "a start of -1": lambda y, x: 12 + x,
    "one element, repeated on two axes": lambda n, c, y, x: 0 * x,
    "two axes that are not adjacent": lambda n, c, y, x: 20 * (2 - c) + 5 * y + 4 - x,
    "a negative shift on the outer axis": lambda y, x: (y + 1) % 1024 * 2 + x,
    "unequal parts on the last axis": lambda y, x: 6 * y + x,
    "three parts of one buffer, on a new last axis": lambda y, x, part: 3 * part + x,
    "pixel shuffle": lambda n, c, y, x: (
        64 * (12 * n + 4 * c + y % 2 * 2 + x % 2) + y // 2 * 8 + x // 2
    ),
    "an output row shorter than the input's": lambda n, at, tap: (
        512 * (at // 6 + tap // 192) + 64 * (at % 6 + tap // 64 % 3) + tap % 64
    ),
    "a column-major source, one index twice": lambda z, y, x: 6 * z + 3 + x,
    "a transposed view, reshaped": lambda z, y, x: 2 * y + x,
    "a crop and a fold on one axis": lambda a, b, c, y, x: 8 * a + 4 * b + 2 + x % 2,
    "the same tensor twice": lambda x: x,
    "reflect as wide as the axis": lambda y, x: 2 * y + x % 2,
    "wrap wider than the axis, unequal sides": lambda y, x: (y + 1) % 2 * 2 + x % 2,
    "reflect an axis of one": lambda y, x: (x + 1) % 2,
    "last input is empty": lambda x: x,
    "reflect with the last axis unpadded": lambda y, x: 4 * abs(y - 1) + x,
}


@pytest.mark.parametrize("name", ORIGINS)
def test_right_values(name):
    case = CASES[name]
    numbers = np.concatenate(origins(OPERATORS[case.op].resolve(case)), -1)
    numbers = np.where(numbers < 0, numbers, numbers - 1)
    assert numbers.size
    assert numbers.tolist() == np.fromfunction(ORIGINS[name], numbers.shape, dtype=int).tolist()


@pytest.mark.parametrize("device", ["pocl", "host"])
def test_every_case_passes(shell, device):
    path = shell.write("corpus.json", [case.to_json() for case in corpus()])
    assert shell("replay", path, "--device", device).says(f"CONFORMS: {len(CASES)} passed")


def test_a_shrunk_case_loses_its_name(shell):
    domain = "where=lambda case: case.output.shape[0] > 1"
    target = shell.array_target("return x.transpose(case.axes) + 1", "transpose", domain)
    shell("run", "--target", target, "--cases", 1, "--json", "r.json")
    (failure,) = shell.read("r.json")["failures"]
    assert failure["shrunk_from"]["case"]["name"] in CASES and "name" not in failure["case"]

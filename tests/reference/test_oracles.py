"""The golden model against implementations and cases that were written elsewhere."""

import subprocess
import sys
import warnings
from fractions import Fraction

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from padcheck import reference, strategies
from padcheck.reference import Quantization
from padcheck.reference.golden.joining import requantize

MODES = ["constant", "reflect", "symmetric", "edge", "wrap"]
BORDERS = {
    "constant": cv2.BORDER_CONSTANT,
    "reflect": cv2.BORDER_REFLECT_101,
    "symmetric": cv2.BORDER_REFLECT,
    "edge": cv2.BORDER_REPLICATE,
    "wrap": cv2.BORDER_WRAP,
}


def numbered(shape):
    return np.arange(1, np.prod(shape) + 1, dtype=np.int32).reshape(shape)


def same(actual, expected):
    return (actual.shape, actual.dtype, actual.tobytes()) == (
        expected.shape,
        expected.dtype,
        expected.tobytes(),
    )


@pytest.mark.parametrize("mode", MODES)
@given(data=st.data())
def test_pad_is_numpys(mode, data):
    x = numbered(data.draw(strategies.shapes(empty=True)))
    padding = data.draw(strategies.paddings(x.shape, mode, wide=True))
    assert same(reference.pad(x, padding, mode), np.pad(x, padding, mode))


@pytest.mark.parametrize("mode", MODES)
@given(data=st.data())
def test_a_crop_comes_first(mode, data):
    x = numbered((5, 6))
    padding = data.draw(st.lists(st.tuples(*[st.integers(-2, 14)] * 2), min_size=2, max_size=2))
    kept = x[
        tuple(slice(max(-a, 0), n + min(b, 0)) for n, (a, b) in zip(x.shape, padding, strict=True))
    ]
    assert same(reference.pad(x, padding, mode), np.pad(kept, np.maximum(padding, 0), mode))


@pytest.mark.parametrize("mode", MODES)
@given(shape=st.tuples(*[st.integers(1, 6)] * 2), sides=st.tuples(*[st.integers(0, 20)] * 4))
def test_pad_and_fill_border_are_opencvs(mode, shape, sides):
    x, (top, right, bottom, left) = numbered(shape), sides
    expected = cv2.copyMakeBorder(x, top, bottom, left, right, BORDERS[mode], value=9)
    assert same(reference.pad(x, [(top, bottom), (left, right)], mode, 9), expected)
    if mode in ("constant", "edge"):
        ringed = np.pad(x, [(top, bottom), (left, right)], constant_values=-1)
        assert same(
            reference.fill_border(ringed, sides, mode.replace("edge", "replicate"), 9), expected
        )


@pytest.fixture(scope="module")
def onnx_cases():
    from onnx.backend.test.case import node

    # Importing the two operators' modules registers their cases, without running all the others.
    with warnings.catch_warnings(action="ignore"):
        import onnx.backend.test.case.node.concat
        import onnx.backend.test.case.node.pad  # noqa: F401
    return [
        case
        for case in node._NodeTestCases
        if [step.op_type for step in case.model.graph.node] in (["Concat"], ["Pad"])
    ]


def test_onnx_node_cases(onnx_cases):
    import onnx

    seen = []
    for case in onnx_cases:
        (step,), ((inputs, (expected,)),) = case.model.graph.node, case.data_sets
        attributes = {each.name: onnx.helper.get_attribute_value(each) for each in step.attribute}
        if step.op_type == "Concat":
            actual = reference.concatenate(inputs, attributes["axis"])
        else:
            given = iter(inputs)
            x, amounts, constant, axes = [
                next(given) if name else None for name in [*step.input, "", ""][:4]
            ]
            constant = None if constant is None else constant.reshape(())
            padding = np.zeros((x.ndim, 2), int)
            padding[slice(None) if axes is None else axes] = amounts.reshape(2, -1).T
            actual = reference.pad(
                x, padding, attributes.get("mode", b"constant").decode(), constant
            )
        assert same(actual, expected), case.name
        seen.append(step.op_type)
    assert seen.count("Pad") >= 6 and seen.count("Concat") >= 12


@pytest.mark.parametrize("scales", [(0.5, 1.0), (1.0, 4.0), (3.0, 2.0), (64.0, 0.25)])
@pytest.mark.parametrize("dtype", [np.uint8, np.int8])
def test_requantization_is_exact_arithmetic_rounded_half_to_even(scales, dtype):
    limits = np.iinfo(dtype)
    codes = np.arange(limits.min, limits.max + 1).astype(dtype)
    exact = [
        round((int(code) - 3) * Fraction(scales[0]) / Fraction(scales[1])) + 7 for code in codes
    ]
    actual = reference.concatenate(
        [codes], quantizations=[(scales[0], 3)], out_quantization=(scales[1], 7)
    )
    assert actual.tolist() == np.clip(exact, limits.min, limits.max).tolist()


def test_the_margin_at_ties_holds_a_division_that_is_three_ulp_off():
    # The quotient lies 3 ulp under the tie at 1.5, which is further than 2^-22 of it.
    old, new = Quantization(1.5 - 3 * 2.0**-23), Quantization(1.0)
    one = np.uint8([1])
    assert [requantize(one, old, new, lean)[0] for lean in (-1, 0, 1)] == [1, 1, 2]
    assert requantize(one, Quantization(1.5 - 7 * 2.0**-23), new, 1)[0] == 1


def test_windows_keep_the_rest():
    out = np.full((2, 5), -1, np.int32)
    assert reference.concatenate([numbered((2, 1))] * 2, -1, out=out, offset=2) is out
    reference.copy(numbered((1, 2)), out=out, start=(1, 0))
    assert out.tolist() == [[-1, -1, 1, 1, -1], [1, 2, 2, 2, -1]]


def test_the_reference_loads_no_opencl():
    code = "import sys, padcheck.reference; sys.exit('pyopencl' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0

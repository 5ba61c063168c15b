import ml_dtypes
import numpy as np
import pytest

from padcheck import reference
from padcheck.reference import BorderSize, DataType, InvalidArgument, TensorInfo
from padcheck.reference.constants import constant_bits
from padcheck.reference.dtypes import DEFAULT_TYPES
from padcheck.reference.layout import Layout


@pytest.mark.parametrize(
    ("constant", "dtype", "bits"),
    [
        (-0.0, "float32", 0x80000000),
        (0.1, "float16", 0x2E66),
        (65519.9, "float16", 0x7BFF),
        (1e-60, "float32", 0),
        (2**53 + 1, "int64", 2**53 + 1),
        (-1, "int16", 0xFFFF),
        (3.0, "uint8", 3),
        (True, "bool", 1),
        (np.uint32(0x7FA00001).view(np.float32), "float32", 0x7FA00001),
        (ml_dtypes.bfloat16(2), "float32", 0x40000000),
        # Just above a tie, which rounding twice would turn into the tie.
        (1 + 2**-8 + 2**-40, "bfloat16", 0x3F81),
        (2**60 + 2**36 + 1, "float32", 0x5D800001),
        (1 + 2**-4 + 2**-40, "float8_e4m3fn", 0x39),
        (464, "float8_e4m3fn", 0x7E),
        (2**-9, "float8_e4m3fn", 0x01),
        (np.nan, "float8_e4m3fn", 0x7F),
        (57344, "float8_e5m2", 0x7B),
        (-np.inf, "float8_e5m2", 0xFC),
        (2, "complex64", 0x40000000),
        (complex(1, -0.0), "complex64", 0x80000000_3F800000),
        (np.uint64(0x7FA00001_7FA00002).view(np.complex64), "complex64", 0x7FA00001_7FA00002),
    ],
)
def test_constants_are_rounded_once(constant, dtype, bits):
    assert constant_bits(constant, DataType(dtype)) == bits


@pytest.mark.parametrize(
    ("constant", "dtype"),
    [
        (300, "uint8"),
        (2.5, "uint8"),
        (1e10, "float16"),
        (65520, "float16"),
        (2, "bool"),
        ("1", "int8"),
        (np.nan, "int8"),
        (465, "float8_e4m3fn"),
        (np.inf, "float8_e4m3fn"),
        (61440, "float8_e5m2"),
        (1e39j, "complex64"),
        (1j, "float32"),
    ],
)
def test_constants_that_do_not_fit_are_refused(constant, dtype):
    with pytest.raises(ValueError, match="constant_fits"):
        reference.pad(np.zeros(1, dtype), 1, constant=constant)


def test_float8_and_complex_are_no_default_types():
    assert len(DEFAULT_TYPES) == 18
    assert list(DataType) == [*DEFAULT_TYPES, "float8_e4m3fn", "float8_e5m2", "complex64"]


def test_border_forms():
    assert list(BorderSize(1)) == [1, 1, 1, 1]
    assert list(BorderSize(1, 2)) == list(BorderSize([1, 2])) == [1, 2, 1, 2]
    assert BorderSize(1, 2, 3, 4).limit(2) == BorderSize(1, 2, 2, 2)


@pytest.mark.parametrize("padding", [2, (2,), (2, 2), [(2, 2)], [[2], [2]], np.full((2, 2), 2)])
def test_numpys_short_forms(padding):
    assert reference.pad(np.ones((1, 3)), padding).shape == (5, 7)


def test_compute_library_padding_lists():
    assert reference.from_acl_padding([(1, 2), (3, 4)], 3) == ((0, 0), (3, 4), (1, 2))
    assert reference.from_acl_padding([], 2) == ((0, 0), (0, 0))
    with pytest.raises(InvalidArgument, match="padding_form"):
        reference.from_acl_padding([(1, 1)] * 3, 2)


def test_a_halo_sets_the_strides():
    info = TensorInfo((2, 3, 4), "uint8", halo=(1, 2, 0, 1))
    assert (info.strides, info.offset, info.allocation) == ((28, 7, 1), 8, 56)
    assert info.extend_padding((0, 3)) and not info.extend_padding(0)
    assert (list(info.halo), info.strides) == ([1, 3, 0, 3], (40, 10, 1))


def test_a_sub_tensor_shares_the_allocation():
    parent = TensorInfo((4, 6), "int16", halo=1)
    child = parent.sub_tensor((1, 2), (2, 3))
    assert (child.strides, child.offset, child.allocation) == ((8, 1), 19, 48)
    assert list(child.halo) == [2, 2, 2, 3]
    with pytest.raises(InvalidArgument, match="resizable"):
        child.extend_padding(9)


def test_axis_names():
    assert [TensorInfo((1, 2, 3, 4), data_layout="nhwc").axis(name) for name in "NCHW"] == [
        0,
        3,
        1,
        2,
    ]
    assert TensorInfo((2, 3, 4), data_layout="NCHW").axis("c") == 0


def test_interleaved_strides_are_not_an_overlap():
    assert not Layout((2, 3), (3, 2), 0).overlaps_itself()
    assert Layout((3, 3), (2, 1), 0).overlaps_itself()


def test_an_enormous_crop_and_pad_that_cancel():
    assert reference.pad([5, 6], [(-(2**70), 2**70)], constant=1).tolist() == [1, 1]

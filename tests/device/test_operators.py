"""The operator objects: configuring, windows, variants and the rules that no case file reaches."""

import re
from pathlib import Path

import numpy as np
import pyopencl.array as cl_array
import pytest
from hypothesis import given
from hypothesis import strategies as st

from padcheck import device, reference
from padcheck.device import CompileContext, Copy, FillBorder, Pad, Tensor, WidthConcatenate, Window
from padcheck.device.opencl import context as opencl_context
from padcheck.device.opencl.launch import divider
from padcheck.reference import InvalidArgument, TensorInfo
from padcheck.reference.rules import RULES
from padcheck.validation.generate.derived import refusals
from padcheck.validation.generate.plan import seeded_sampler
from padcheck.validation.ops.builtin import OPERATORS
from padcheck.validation.targets.own import own_target

X = np.arange(12, dtype=np.float32).reshape(3, 4)


def test_validate_needs_no_device():
    assert Pad.validate(TensorInfo((3, 4)), TensorInfo(), 1)
    status = WidthConcatenate.validate(TensorInfo((3, 4)), TensorInfo((3, 5)), offset=2)
    assert (bool(status), status.rule) == (False, "window_fits")
    assert "offset 2" in status.message


def test_configured_on_infos_it_runs_on_any_tensors_of_that_layout(queue):
    pad, output = Pad(), TensorInfo()
    pad.configure(TensorInfo((3, 4)), output, 1, "wrap")
    assert output.shape == (5, 6)
    on_host, stacked = np.zeros((5, 6), np.float32), cl_array.zeros(queue, (2, 5, 6), np.float32)
    pad.run_op([X, on_host])
    pad.run_op([cl_array.to_device(queue, X), stacked[1]])
    assert on_host.tolist() == stacked.get()[1].tolist() == np.pad(X, 1, "wrap").tolist()
    assert not stacked.get()[0].any()


def test_a_halo_may_grow_between_configure_and_allocate():
    source, output, copy, fill = Tensor.wrap(X), Tensor(), Copy(), FillBorder()
    copy.configure(source, output)
    output.info.extend_padding(2)
    fill.configure(output, 2, "replicate")
    output.allocate()
    copy.run()
    fill.run()
    assert output.memory.view(np.float32).tolist() == np.pad(X, 2, "edge").ravel().tolist()


def test_the_ring_goes_around_the_valid_region():
    tensor, fill = Tensor.wrap(X.copy()), FillBorder()
    tensor.info.set_valid_region((1, 1), (1, 1))
    fill.configure(tensor, (0, 1), constant=-1)
    fill.run()
    assert tensor.array.tolist() == [[0, 1, 2, 3], [-1, 5, -1, 7], [8, 9, 10, 11]]


@given(
    rows=st.tuples(st.integers(0, 7), st.integers(0, 7)),
    columns=st.tuples(st.integers(0, 8), st.integers(0, 8)),
)
def test_a_window_writes_only_itself(queue, rows, columns):
    (top, bottom), (left, right) = sorted(rows), sorted(columns)
    expected = np.full((7, 8), -1, np.float32)
    out, pad = cl_array.to_device(queue, expected), Pad()
    expected[top:bottom, left:right] = np.pad(X, 2, "reflect")[top:bottom, left:right]
    tensors = [cl_array.to_device(queue, X), out]
    pad.configure(*tensors, 2, "reflect")
    pad.run_op(tensors, Window((top, left), (bottom, right)))
    assert out.get().tolist() == expected.tolist()


@given(shape=st.lists(st.integers(1, 9), min_size=1, max_size=4), most=st.integers(1, 99))
def test_parts_cover_a_window_once(shape, most):
    hits = np.zeros(shape, int)
    for part in Window.of(shape).parts(most):
        assert 0 < part.size <= most
        hits[tuple(map(slice, *part))] += 1
    assert (hits == 1).all()


def test_a_window_over_the_launch_limit_runs_in_parts(queue, monkeypatch):
    monkeypatch.setattr(opencl_context, "MAX_ELEMENTS", 7)
    padded = device.pad(cl_array.to_device(queue, X), (5, 9), "symmetric")
    assert padded.get().tolist() == np.pad(X, (5, 9), "symmetric").tolist()


def test_a_new_shape_costs_no_build(queue):
    context = CompileContext(queue)
    for width in range(300, 310):
        Pad().configure(
            TensorInfo((width, width)), TensorInfo(), width - 299, "edge", context=context
        )
    assert context.builds == 1


def test_a_pad_of_nothing_is_the_copy(queue):
    pad, copy, infos = Pad(), Copy(), [TensorInfo((5, 7)), TensorInfo((5, 7))]
    pad.configure(*infos, 0)
    copy.configure(*infos)
    assert pad._job(infos, pad.window) == copy._job(infos, copy.window)


@given(by=st.integers(1, 2**31 - 1), times=st.integers(0, 2**31), less=st.integers(0, 1))
def test_division_by_multiplication(by, times, less):
    number = max(min(by * times, (2**31 - 1) // by * by) - less, 0)
    _, magic, shift = divider(by)
    assert magic < 2**32 and number * magic >> 31 + shift == number // by


def read_only():
    out = X.copy()
    out.flags.writeable = False
    return out


def unconfigured_layout():
    copy = Copy()
    copy.configure(X, X.copy())
    copy.run_op([X.T, X.T.copy()])


PYTHON_ONLY = {
    "whole_numbers": lambda queue: device.pad(X, 1.5),
    "known_mode": lambda queue: device.pad(X, 1, "mirror"),
    "supported_type": lambda queue: device.copy(X.astype(complex)),
    "output_aliases": lambda queue: reference.copy(X, out=X),
    "output_writable": lambda queue: device.copy(X, out=read_only()),
    "one_back_end": lambda queue: device.copy(X, out=cl_array.to_device(queue, X)),
    "configured": lambda queue: unconfigured_layout(),
    "resizable": lambda queue: TensorInfo.of(X).extend_padding(1),
    "output_count": lambda queue: device.split(X, [1, 2], out=[X[:1].copy()]),
    "axis_name": lambda queue: TensorInfo((1, 1)).axis("C"),
}


@pytest.mark.parametrize("rule", PYTHON_ONLY)
def test_rules_of_the_python_interface(rule, queue):
    with pytest.raises(InvalidArgument) as refusal:
        PYTHON_ONLY[rule](queue)
    assert refusal.value.rule == rule


def test_every_other_rule_has_generated_negative_cases():
    generated = {
        resolved.case.rule
        for op, operator in OPERATORS.items()
        for resolved in refusals(operator, seeded_sampler(own_target(op).domain, "test", 100))
    }
    assert generated | set(PYTHON_ONLY) == set(RULES)


def test_a_refused_call_writes_nothing():
    out = np.zeros((3, 9), np.float32)
    with pytest.raises(ValueError, match="inputs_agree"):
        device.concatenate([X, X[:2]], 1, out=out)
    assert not out.any()


def test_no_kernel_casts_the_const_off_an_argument():
    """A runtime may take a buffer that is passed as const for unchanged."""
    for path in (Path(device.__file__).parent / "opencl/kernels").glob("*.cl"):
        casts = re.findall(r"\(global (?!const)[^)]*\*\) ?(?:source|SOURCE)", path.read_text())
        assert casts == [], path.name

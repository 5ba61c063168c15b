"""JAX targets: right ones, a wrong one, and one that reads behind its input."""

import ctypes

import jax.numpy as jnp

import padcheck

TYPES = ["bool", "uint8", "int64", "bfloat16", "float32", "complex64", "float8_e4m3fn"]


@padcheck.array_target("flip", arrays="jax", dtypes=TYPES, empty=True, nan_payloads=False)
def right(case, inputs):
    return jnp.flip(inputs[0], case.axes)


@padcheck.array_target("scatter", arrays="jax", dtypes=["int16"], ranks=[1])
def right_in_place(case, inputs):
    updates, indices, out = inputs
    return out.at[indices].set(updates)


@padcheck.array_target("flip", arrays="jax", dtypes=["uint8"])
def wrong(case, inputs):
    return jnp.flip(inputs[0], case.axes[:1])


@padcheck.array_target("copy", arrays="jax", dtypes=["uint8"])
def reads_past(case, inputs):
    ctypes.string_at(inputs[0].unsafe_buffer_pointer() + inputs[0].size, 1)
    return inputs[0]

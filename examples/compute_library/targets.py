"""The Arm Compute Library's NEON functions, under qemu. Run setup.sh first."""

import padcheck

AGENT = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "build/agent"]
QUANTIZED = ["qasymm8", "qasymm8_signed"]
TYPES = ["uint8", "int8", "uint16", "int16", "uint32", "int32", "float16", "float32", *QUANTIZED]


def neon(name, op, **domain):
    # The agent's own file is found in the command. The libraries that it loads are not.
    files = [f"build/usr/lib/aarch64-linux-gnu/libarm_compute{part}.so" for part in ("", "_core")]
    return padcheck.command_target(op, AGENT, name=name, files=files, **domain)


def has_several(case):
    return len(case.inputs) > 1


RANKS, FLOATS, MIRRORS = [1, 2, 3, 4], ["float16", "float32"], ["reflect", "symmetric"]

neon("neon_pad", "pad", dtypes=TYPES, ranks=RANKS, modes=["constant"])
neon("neon_mirror", "pad", dtypes=FLOATS, ranks=RANKS, modes=MIRRORS)
neon("neon_fill_border", "fill_border", dtypes=TYPES, ranks=[2, 3, 4, 5, 6])
neon("neon_concatenate", "concatenate", dtypes=FLOATS + QUANTIZED, ranks=RANKS, where=has_several)

# The library has faults here. They have targets of their own, so that the others run to the end.
INTEGERS = [dtype for dtype in TYPES if dtype not in FLOATS]
neon("neon_mirror_integers", "pad", dtypes=INTEGERS, ranks=RANKS, modes=MIRRORS)
neon(
    "neon_requantize",
    "concatenate",
    dtypes=QUANTIZED,
    ranks=RANKS,
    requantize=True,
    where=has_several,
)

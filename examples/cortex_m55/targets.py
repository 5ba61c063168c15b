"""A pad kernel on a Cortex-M55 with no operating system, in QEMU.

It needs Debian's gcc-arm-none-eabi, libnewlib-arm-none-eabi and qemu-system-arm.
Check it with: padcheck run --target examples/cortex_m55/targets.py
"""

import padcheck

COMPILER = "arm-none-eabi-gcc -O2 -mcpu=cortex-m55 -mfloat-abi=hard -nostartfiles -T board.ld"
QEMU = "qemu-system-arm -M mps3-an547 -display none -monitor none -serial none -semihosting"
FIRMWARE = padcheck.build([*COMPILER.split(), "-DPADCHECK_BARE_METAL", "pad.c"])

helium_pad = padcheck.command_target(
    "pad",
    [*QEMU.split(), "-kernel", FIRMWARE],
    name="helium_pad",
    dtypes=["int8"],
    modes=["constant"],
    ranks=[2],
    files=["board.c", "board.ld"],
)

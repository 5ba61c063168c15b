/* The MPS3 AN547 board: 512 KiB for code, and 512 KiB for data. QEMU loads both in place. */
ENTRY(on_reset)
SECTIONS
{
    .text 0x00000000 : { KEEP(*(.vectors)) *(.text* .rodata*) }
    .ARM.exidx : { *(.ARM.exidx*) }
    .data 0x20000000 : { *(.data*) }
    .bss : { bss_start = .; *(.bss* COMMON) bss_end = .; }
    stack_top = 0x20080000;
}

ENTRY(image_start)

SECTIONS {
    . = 0x80000;
    .text : { KEEP(*(.text.boot)) *(.text .text.*) }
    /* QEMU slows every write to a page that also holds code. */
    .rodata : ALIGN(4096) { *(.rodata .rodata.*) }
    .data : ALIGN(4096) { *(.data .data.*) . = ALIGN(16); }
    image_end = .;
    .bss (NOLOAD) : ALIGN(4096) { bss_start = .; *(.bss .bss.*) . = ALIGN(16); bss_end = .; }
    .stacks (NOLOAD) : ALIGN(4096) { stacks_start = .; . += 4 * 0x20000; }
    image_bytes = . - image_start;
    ASSERT(. <= 0x200000, "boot.s maps only the first 2 MiB")
    /DISCARD/ : { *(.comment .eh_frame*) }
}

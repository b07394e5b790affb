// From the Pi's firmware to Rust. Every core turns on its MMU and caches before it touches data,
// because exclusive and unaligned accesses fail without them.

.section .text.boot, "ax"
.global image_start
image_start:
    // An arm64 Image header, which asks the Pi's firmware for our load address.
    b       first_core
    .word   0
    .quad   0x80000                 // text_offset
    .quad   image_bytes
    .quad   0, 0, 0, 0              // flags, and three reserved fields
    .ascii  "ARM\x64"
    .word   0

first_core:
    mrs     x0, CurrentEL
    cmp     x0, #(2 << 2)
    b.ne    halt
    // If we were loaded elsewhere all the same, move to where we are linked.
    adr     x0, image_start
    ldr     x1, =image_start
    ldr     x2, =image_end
    cmp     x0, x1
    b.eq    2f
1:  ldp     x3, x4, [x0], #16
    stp     x3, x4, [x1], #16
    cmp     x1, x2
    b.lo    1b
    dsb     sy
    ic      iallu
    dsb     sy
    isb
    ldr     x0, =2f
    br      x0
2:  bl      set_up_core
    ldr     x0, =bss_start
    ldr     x1, =bss_end
3:  stp     xzr, xzr, [x0], #16
    cmp     x0, x1
    b.lo    3b
    b       {serve_link}

.global other_core
other_core:
    bl      set_up_core
    b       {serve_jobs}

// Returns the core's number in x0.
set_up_core:
    msr     daifset, #0xf
    msr     spsel, #1
    ldr     x0, =vectors
    msr     vbar_el2, x0
    ldr     x0, =0x80000038         // RW, and AMO, IMO, FMO: interrupts come to EL2
    msr     hcr_el2, x0
    mov     x0, #0xff00             // attribute 0: Device-nGnRnE; 1: write-back memory
    msr     mair_el2, x0
    ldr     x0, =0x80803520         // 4 GiB in 4 KiB pages, walked through the caches
    msr     tcr_el2, x0
    ldr     x0, =level1
    msr     ttbr0_el2, x0
    isb
    tlbi    alle2
    ic      iallu
    dsb     sy
    isb
    ldr     x0, =0x30c51835         // the reserved ones, and I, C, M
    msr     sctlr_el2, x0
    isb
    mrs     x0, mpidr_el1
    and     x0, x0, #3
    add     x1, x0, #1
    ldr     x2, =stacks_start
    add     x2, x2, x1, lsl #17     // 128 KiB each, as in link.ld
    mov     sp, x2
    ret

// Falls silent. On a board the watchdog then restarts us.
.global halt
halt:
    wfi
    b       halt

.ltorg

// The hypervisor's own identity map.
.section .rodata.tables, "a"
.balign 4096
level1:
    .quad   level2 + 3
    .quad   0, 0
    .quad   0xc0000000 | (1 << 54) | 0x441  // the top GiB: devices, never executed
.balign 4096
level2:
    .quad   0x745                   // the first 2 MiB: write-back, inner shareable
    .fill   511, 8, 0

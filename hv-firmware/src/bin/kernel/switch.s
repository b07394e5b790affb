// Entering and leaving the guest. The hypervisor is built without floating point, so the vector
// registers stay the guest's throughout.

.section .text.switch, "ax"
.arch_extension fp
.arch_extension simd

// Applies ldp or stp to x2-x29, at their places in the array at x0.
.macro middle_registers op
    \op     x2, x3, [x0, #16]
    \op     x4, x5, [x0, #32]
    \op     x6, x7, [x0, #48]
    \op     x8, x9, [x0, #64]
    \op     x10, x11, [x0, #80]
    \op     x12, x13, [x0, #96]
    \op     x14, x15, [x0, #112]
    \op     x16, x17, [x0, #128]
    \op     x18, x19, [x0, #144]
    \op     x20, x21, [x0, #160]
    \op     x22, x23, [x0, #176]
    \op     x24, x25, [x0, #192]
    \op     x26, x27, [x0, #208]
    \op     x28, x29, [x0, #224]
.endm

.macro callee_saved op
    \op     x19, x20, [sp, #16]
    \op     x21, x22, [sp, #32]
    \op     x23, x24, [sp, #48]
    \op     x25, x26, [sp, #64]
    \op     x27, x28, [sp, #80]
    \op     x29, x30, [sp, #96]
.endm

.macro vector_registers op
    .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31
    \op     q\n, [x0, #(16 * \n)]
    .endr
.endm

// enter_guest(x: &mut [u64; 31]) -> which of the four vectors the guest left by
.global enter_guest
enter_guest:
    str     x0, [sp, #-112]!
    callee_saved stp
    middle_registers ldp
    ldr     x30, [x0, #240]
    ldp     x0, x1, [x0]
    eret
    dsb     nsh                     // nothing runs on past the eret, even speculatively
    isb

// The guest's x0 and x1 are on the stack, and x1 names the vector.
leave_guest:
    ldr     x0, [sp, #16]
    middle_registers stp
    str     x30, [x0, #240]
    ldp     x2, x3, [sp], #16
    stp     x2, x3, [x0]
    mov     x0, x1
    callee_saved ldp
    add     sp, sp, #112
    ret

// load_vectors(v: &[[u64; 2]; 32]), which also clears FPCR and FPSR
.global load_vectors
load_vectors:
    vector_registers ldr
    msr     fpcr, xzr
    msr     fpsr, xzr
    ret

// store_vectors(v: &mut [[u64; 2]; 32], fpcr: &mut u64, fpsr: &mut u64)
.global store_vectors
store_vectors:
    vector_registers str
    mrs     x3, fpcr
    str     x3, [x1]
    mrs     x3, fpsr
    str     x3, [x2]
    ret

.balign 2048
.global vectors
vectors:
    // From the hypervisor itself: a fault here is fatal.
    .rept 7
    .balign 128
    b       halt
    .endr
    // An SError, which is unmasked only to take one that the guest left pending. ESR_EL2 keeps it.
    .balign 128
    eret
    // From the guest in AArch64, then in AArch32: synchronous, IRQ, FIQ and SError.
    .irp kind, 0,1,2,3,0,1,2,3
    .balign 128
    stp     x0, x1, [sp, #-16]!
    mov     x1, #\kind
    b       leave_guest
    .endr

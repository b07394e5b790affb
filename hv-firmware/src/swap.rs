//! Instructions that Armv8.0 cannot always trap at EL1, and that would let a result vary or an exception
//! go unseen. The code page holds a breakpoint in their place, and the hypervisor stands in.

use pi_protocol::class;

/// `brk #0xffff`
pub const BREAKPOINT: u32 = 0xd43f_ffe0;

/// What a read of the counter gives. Reads of the timer give 0.
const FIXED_COUNT: u64 = 0x1234_5678;

const fn register(op1: u32, crn: u32, crm: u32, op2: u32) -> u32 {
    0xd518_0000 | op1 << 16 | crn << 12 | crm << 8 | op2 << 5
}

const READ: u32 = 1 << 21;
const CNTVCT_EL0: u32 = register(3, 14, 0, 2);
const CNTV_TVAL_EL0: u32 = register(3, 14, 3, 0);
const CNTV_CTL_EL0: u32 = register(3, 14, 3, 1);
const CNTV_CVAL_EL0: u32 = register(3, 14, 3, 2);
/// Would open the counter to AArch32 code at EL0, whose instructions are not swapped.
const CNTKCTL_EL1: u32 = register(0, 14, 1, 0);
/// Would let the guest handle its own exceptions.
const VBAR_EL1: u32 = register(0, 12, 0, 0);

/// Traps only if it would really sleep, which a pending interrupt or single-stepping may prevent.
const WFI: u32 = 0xd503_207f;
const WFI_SYNDROME: u32 = 0x07e0_0000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum StandIn {
    /// Sets a general register; number 31 discards the value.
    Read { register: usize, value: u64 },
    /// Reports the syndrome that a trap in hardware would have.
    Trap { syndrome: u32 },
}

pub fn stand_in(word: u32) -> Option<StandIn> {
    let field = |low: u32, bits: u32| word >> low & ((1 << bits) - 1);
    let read = |value| StandIn::Read { register: field(0, 5) as usize, value };
    match (word & !READ & !0x1f, word & READ != 0) {
        (CNTVCT_EL0, true) => Some(read(FIXED_COUNT)),
        (CNTV_TVAL_EL0 | CNTV_CTL_EL0 | CNTV_CVAL_EL0, true) => Some(read(0)),
        (CNTV_TVAL_EL0 | CNTV_CTL_EL0 | CNTV_CVAL_EL0 | CNTKCTL_EL1 | VBAR_EL1, false) => {
            let (op0, op1, op2) = (field(19, 2), field(16, 3), field(5, 3));
            let (crn, crm, rt) = (field(12, 4), field(8, 4), field(0, 5));
            let operands = op0 << 20 | op2 << 17 | op1 << 14 | crn << 10 | rt << 5 | crm << 1;
            let syndrome = u32::from(class::SYSTEM) << 26 | 1 << 25 | operands;
            Some(StandIn::Trap { syndrome })
        }
        _ => (word == WFI).then_some(StandIn::Trap { syndrome: WFI_SYNDROME }),
    }
}

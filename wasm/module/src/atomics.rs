//! Decodes the instructions of the threads proposal, whose opcodes form a table of operations by widths.

use wasm_encoder::ValType;
use wasmparser::{BinaryReader, Result};

const PREFIX: u8 = 0xfe;
const FIRST_IN_TABLE: u32 = 0x10;
/// Set in the alignment field if a memory's index follows it.
const NAMES_MEMORY: u32 = 1 << 6;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AtomicOperation {
    Fence,
    Notify,
    Wait,
    Load,
    Store,
    Add,
    Subtract,
    And,
    Or,
    Xor,
    Exchange,
    CompareExchange,
}

#[derive(Clone, Copy)]
pub struct Atomic {
    pub operation: AtomicOperation,
    /// The type of the value in memory, once it is loaded.
    pub ty: ValType,
    pub bytes: u64,
    pub memory: u32,
    pub offset: u64,
}

impl Atomic {
    /// `instruction` holds the bytes of one valid instruction.
    pub fn decode(instruction: &[u8]) -> Result<Option<Self>> {
        use AtomicOperation::*;
        use ValType::{I32, I64};
        const ROWS: [AtomicOperation; 9] = [Load, Store, Add, Subtract, And, Or, Xor, Exchange, CompareExchange];
        const COLUMNS: [(ValType, u64); 7] = [(I32, 4), (I64, 8), (I32, 1), (I32, 2), (I64, 1), (I64, 2), (I64, 4)];
        let [PREFIX, rest @ ..] = instruction else {
            return Ok(None);
        };
        let mut reader = BinaryReader::new(rest, 0);
        let (operation, (ty, bytes)) = match reader.read_var_u32()? {
            0 => (Notify, (I32, 4)),
            1 => (Wait, (I32, 4)),
            2 => (Wait, (I64, 8)),
            3 => return Ok(Some(Self { operation: Fence, ty: I32, bytes: 0, memory: 0, offset: 0 })),
            opcode => {
                let cell = opcode.wrapping_sub(FIRST_IN_TABLE) as usize;
                let Some(&operation) = ROWS.get(cell / COLUMNS.len()) else { return Ok(None) };
                (operation, COLUMNS[cell % COLUMNS.len()])
            }
        };
        let memory = if reader.read_var_u32()? & NAMES_MEMORY == 0 { 0 } else { reader.read_var_u32()? };
        Ok(Some(Self { operation, ty, bytes, memory, offset: reader.read_var_u64()? }))
    }

    /// The types of the operands that lie above the address.
    pub fn operands(&self) -> Vec<ValType> {
        match self.operation {
            AtomicOperation::Fence | AtomicOperation::Load => Vec::new(),
            AtomicOperation::Wait => vec![self.ty, ValType::I64],
            AtomicOperation::CompareExchange => vec![self.ty; 2],
            _ => vec![self.ty],
        }
    }

    pub fn writes(&self) -> bool {
        use AtomicOperation::*;
        !matches!(self.operation, Fence | Notify | Wait | Load)
    }
}

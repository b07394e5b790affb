//! The two older spellings of preview 1.

use wasmparser::FuncType;

use crate::abi::WasiFunction;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    Preview1,
    /// Emscripten without BigInt, which passes each i64 as two i32.
    Split,
    /// `wasi_unstable`, which numbers and lays out a few things otherwise.
    Unstable,
}

impl Dialect {
    pub fn of(function: WasiFunction, import_module: &str, signature: &FuncType) -> Self {
        match import_module {
            _ if signature.params().len() > function.params().len() => Self::Split,
            "wasi_unstable" => Self::Unstable,
            _ => Self::Preview1,
        }
    }

    pub(super) fn translate_arguments(self, function: WasiFunction, values: &mut [u64]) {
        match self {
            Self::Split => {
                let mut next = 0;
                for (position, ty) in function.params().bytes().enumerate() {
                    let is_wide = ty == b'I';
                    values[position] = values[next] | if is_wide { values[next + 1] << 32 } else { 0 };
                    next += 1 + usize::from(is_wide);
                }
            }
            // Its order is: from here, from the end, from the start.
            Self::Unstable if function == WasiFunction::FdSeek && values[2] < 3 => values[2] = (values[2] + 1) % 3,
            _ => {}
        }
    }

    pub(super) fn file_status(self, status: [u8; 64]) -> Vec<u8> {
        match self {
            // The count of links has 32 bits, and shares a word with the type.
            Self::Unstable => [&status[..20], &status[24..28], &status[32..]].concat(),
            _ => status.to_vec(),
        }
    }

    pub(super) fn subscription_bytes(self) -> usize {
        if self == Self::Unstable { 56 } else { 48 }
    }

    /// The words of a subscription, as preview 1 orders them.
    pub(super) fn subscription(self, bytes: &[u8]) -> [u64; 6] {
        let is_clock = bytes[8] == 0;
        let skipped = usize::from(self == Self::Unstable && is_clock);
        std::array::from_fn(|word| {
            u64::from_le_bytes(bytes.as_chunks().0[if word < 2 { word } else { word + skipped }])
        })
    }
}

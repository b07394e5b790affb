//! The stage-2 translation tables, which give a guest two pages and nothing else.

use pi_protocol::{CODE_ADDRESS, SCRATCH_ADDRESS};

/// VTCR_EL2: 4 GiB of guest addresses in 4 KiB pages, from level 1, walked through the caches.
pub const CONTROL: u64 = 0x8000_3560;

const TABLE_OR_PAGE: u64 = 0b11;
/// Write-back, inner shareable and accessed: as the hypervisor maps the same pages.
const NORMAL_MEMORY: u64 = 0b1111 << 2 | 0b11 << 8 | 1 << 10;
const READ: u64 = 1 << 6;
const WRITE: u64 = 1 << 7;
const NEVER_EXECUTE: u64 = 1 << 54;

/// Levels 1, 2 and 3. One table of each is enough, since both pages lie in the same 2 MiB.
pub type Tables = [[u64; 512]; 3];

const _: () = assert!(CODE_ADDRESS >> 21 == SCRATCH_ADDRESS >> 21);

/// Where a guest's memory really is.
#[derive(Clone, Copy)]
pub struct Placement {
    pub tables: u64,
    pub code: u64,
    pub scratch: u64,
}

impl Placement {
    /// The entries that are not zero: level, index and value.
    fn entries(self) -> [(usize, usize, u64); 4] {
        let entry = |level: usize, address: u64, value: u64| {
            let index = address >> (30 - 9 * level) & 511;
            (level, index as usize, value | TABLE_OR_PAGE)
        };
        let data = NORMAL_MEMORY | READ | WRITE | NEVER_EXECUTE;
        [
            entry(0, CODE_ADDRESS, self.tables + 0x1000),
            entry(1, CODE_ADDRESS, self.tables + 0x2000),
            entry(2, CODE_ADDRESS, self.code | NORMAL_MEMORY | READ),
            entry(2, SCRATCH_ADDRESS, self.scratch | data),
        ]
    }

    pub fn write(self, tables: &mut Tables) {
        tables.as_flattened_mut().fill(0);
        for (level, index, value) in self.entries() {
            tables[level][index] = value;
        }
    }

    pub fn is_written(self, tables: &Tables) -> bool {
        let entries = self.entries();
        let used = tables.as_flattened().iter().filter(|&&entry| entry != 0);
        used.count() == entries.len() && (entries.iter()).all(|&(level, index, value)| tables[level][index] == value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PLACEMENT: Placement = Placement { tables: 0x9_0000, code: 0xa_0000, scratch: 0xa_2000 };

    /// The hardware's walk, to the last descriptor.
    fn walk(tables: &Tables, address: u64) -> Option<u64> {
        let mut descriptor = PLACEMENT.tables;
        for shift in [30, 21, 12] {
            let table = ((descriptor & 0xffff_f000) - PLACEMENT.tables) / 4096;
            descriptor = tables[table as usize][(address >> shift) as usize % 512];
            if descriptor & 3 != 3 {
                return None;
            }
        }
        Some(descriptor)
    }

    #[test]
    fn only_the_code_and_scratch_pages_are_mapped() {
        let mut tables = [[u64::MAX; 512]; 3];
        PLACEMENT.write(&mut tables);
        let mapped: Vec<_> =
            (0..1 << 32).step_by(4096).filter_map(|address| Some((address, walk(&tables, address)?))).collect();
        let expected = [(CODE_ADDRESS, 0xa_077f), (SCRATCH_ADDRESS, 0x0040_0000_000a_27ff)];
        assert_eq!(mapped, expected);
    }

    #[test]
    fn an_added_or_altered_entry_is_noticed() {
        let mut tables = [[0; 512]; 3];
        for (level, index) in [(2, 0), (2, 1), (0, 3)] {
            PLACEMENT.write(&mut tables);
            assert!(PLACEMENT.is_written(&tables));
            tables[level][index] |= WRITE;
            assert!(!PLACEMENT.is_written(&tables));
        }
    }
}

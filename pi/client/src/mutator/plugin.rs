//! The entry points that afl-fuzz calls. It uses only `std`, since `build.rs` compiles it alone.

#[path = "fields.rs"]
mod fields;

use std::ffi::c_void;
use std::fs;
use std::path::Path;

use fields::{LEADS_FILE, Mutator};

/// Mutants for each turn of a queue entry.
const MUTANTS_PER_TURN: u32 = 64;

pub struct Plugin {
    mutator: Mutator,
    mutant: Vec<u8>,
    fixed_length: Option<usize>,
}

impl Plugin {
    /// Takes in the leads that the shim has written since the last call.
    fn read_leads(&mut self) -> Option<()> {
        let path = Path::new(&std::env::var_os("__AFL_OUT_DIR")?).join(LEADS_FILE);
        let known = self.mutator.lead_count();
        if fs::metadata(&path).ok()?.len() > 4 * known as u64 {
            for &word in fs::read(&path).ok()?.as_chunks().0.iter().skip(known) {
                self.mutator.add_lead(u32::from_le_bytes(word));
            }
        }
        Some(())
    }
}

#[unsafe(no_mangle)]
pub extern "C" fn afl_custom_init(_afl: *mut c_void, seed: u32) -> Box<Plugin> {
    let fixed_length = std::env::var("SHIM_INPUT_LENGTH").ok().and_then(|text| text.trim().parse().ok());
    Box::new(Plugin { fixed_length, mutator: Mutator::new(seed.into()), mutant: Vec::new() })
}

/// A fixed count, since AFL++'s own would depend on timing.
#[unsafe(no_mangle)]
pub extern "C" fn afl_custom_fuzz_count(_: &mut Plugin, _input: *const u8, _length: usize) -> u32 {
    MUTANTS_PER_TURN
}

/// # Safety
/// `input` points to `length` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn afl_custom_fuzz(
    plugin: &mut Plugin,
    input: *const u8,
    length: usize,
    mutant: &mut *const u8,
    _other_input: *const u8,
    _other_length: usize,
    longest: usize,
) -> usize {
    plugin.read_leads();
    // SAFETY: the caller's promise.
    let input = unsafe { std::slice::from_raw_parts(input, length) };
    input.clone_into(&mut plugin.mutant);
    plugin.mutant.resize(plugin.fixed_length.unwrap_or(length.next_multiple_of(4)).max(4).min(longest), 0);
    plugin.mutator.mutate(&mut plugin.mutant);
    *mutant = plugin.mutant.as_ptr();
    plugin.mutant.len()
}

#[unsafe(no_mangle)]
pub extern "C" fn afl_custom_deinit(_: Box<Plugin>) {}

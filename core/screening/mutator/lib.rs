//! The custom mutator that afl-fuzz loads. It has no dependencies and mutates nothing itself: it
//! runs afl-fuzz's own target command once more as a screener, and passes on what that finds.

mod link;
mod wire;

use std::ffi::{CStr, c_char, c_uint, c_void};

use link::Mutator;

#[unsafe(no_mangle)]
extern "C" fn afl_custom_init(_afl: *mut c_void, seed: c_uint) -> Box<Mutator> {
    Box::new(Mutator::new(seed))
}

#[unsafe(no_mangle)]
extern "C" fn afl_custom_deinit(_mutator: Box<Mutator>) {}

/// # Safety
/// `path` must be a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn afl_custom_queue_new_entry(
    mutator: &mut Mutator,
    path: *const c_char,
    _parent: *const c_char,
) -> u8 {
    // SAFETY: as the caller promises.
    mutator.note_entry(unsafe { CStr::from_ptr(path) }.to_bytes());
    // The file is as it was.
    0
}

/// # Safety
/// `input` must point to `length` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn afl_custom_fuzz_count(mutator: &mut Mutator, input: *const u8, length: usize) -> u32 {
    // SAFETY: as the caller promises.
    mutator.start_stage(unsafe { std::slice::from_raw_parts(input, length) })
}

#[unsafe(no_mangle)]
extern "C" fn afl_custom_fuzz(
    mutator: &mut Mutator,
    input: *mut u8,
    _length: usize,
    output: &mut *mut u8,
    _other: *mut u8,
    _other_length: usize,
    most: usize,
) -> usize {
    let found = mutator.take_turn();
    // AFL++ 4.04c stops at a null pointer even where the length is 0.
    *output = if found.is_empty() { input } else { found.as_mut_ptr() };
    found.len().min(most)
}

/// That it exists tells afl-fuzz to pick no second input for us.
#[unsafe(no_mangle)]
extern "C" fn afl_custom_splice_optout(_mutator: &mut Mutator) {}

/// For the names of the files that afl-fuzz saves.
#[unsafe(no_mangle)]
extern "C" fn afl_custom_describe(_mutator: &mut Mutator, _most: usize) -> *const c_char {
    c"op:screen".as_ptr()
}

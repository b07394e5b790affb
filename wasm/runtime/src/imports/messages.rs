//! The text that a module hands to an import. A bad address gives no text, and never hides the event.

use wasm_wasi::LinearMemory;

use crate::guest::Guest;
use crate::state::guest_memory::GuestMemory;

const MAX_TEXT_BYTES: usize = 4096;

/// Up to the NUL.
pub fn c_bytes<'a>(memory: &'a GuestMemory<'_>, address: u32) -> &'a [u8] {
    let length = if address == 0 { 0 } else { memory.len().saturating_sub(address as usize).min(MAX_TEXT_BYTES) };
    let bytes = memory.read(address, length).unwrap_or_default();
    bytes.split(|&byte| byte == 0).next().unwrap_or_default()
}

pub fn c_string(memory: &GuestMemory<'_>, address: u32) -> String {
    String::from_utf8_lossy(c_bytes(memory, address)).into_owned()
}

/// `values` starts with an address and a length.
pub fn text(memory: &GuestMemory<'_>, values: &[u64]) -> String {
    let bytes = memory.read(values[0] as u32, MAX_TEXT_BYTES.min(values[1] as usize));
    String::from_utf8_lossy(bytes.unwrap_or_default()).into_owned()
}

pub fn was_called(guest: &mut dyn Guest, import: u32) -> String {
    let host = guest.host();
    match host.build.module.true_names.get(&import) {
        Some(name) => format!("{} ({name}) was called", host.imports.key(import)),
        None => format!("{} was called", host.imports.key(import)),
    }
}

/// From the arguments of C's `__assert_fail`.
pub fn assertion(memory: &GuestMemory<'_>, values: &[u64]) -> String {
    let [condition, file, function] = [0, 1, 3].map(|position| c_string(memory, values[position] as u32));
    format!("assertion failed: {condition}, at {file}:{} in {function}", values[2])
}

/// In the words of AssemblyScript's own glue.
pub fn assemblyscript(memory: &GuestMemory<'_>, values: &[u64]) -> String {
    let string = |address: u32| {
        let length = memory.read_number(address.checked_sub(4)?, 4).ok()?;
        let (units, _) = memory.read(address, MAX_TEXT_BYTES.min(length as usize)).ok()?.as_chunks();
        Some(String::from_utf16_lossy(&units.iter().map(|&unit| u16::from_le_bytes(unit)).collect::<Vec<_>>()))
    };
    let message = string(values[0] as u32).unwrap_or_else(|| "abort".to_owned());
    format!("{message} in {}:{}:{}", string(values[1] as u32).unwrap_or_default(), values[2], values[3])
}

/// Go ends a panic with exit status 2, as it does a wrong flag. The trace before it tells them apart.
pub fn go_panic(output: &[u8]) -> Option<String> {
    let output = String::from_utf8_lossy(output);
    output.lines().find(|line| line.starts_with('\t') && line.contains(".go:") && line.contains(" +0x"))?;
    let headline = output.lines().find(|line| line.starts_with("panic: ") || line.starts_with("fatal error: "));
    Some(headline.unwrap_or("panic").to_owned())
}

//! A reader of settings with 13 planted bugs. An input is one line: a letter, and then its text.
//!
//! `#[inline(never)]` stands for a function that is large or has many callers.

use std::collections::BTreeMap;

#[inline(never)]
fn fail(problem: &str) -> ! {
    panic!("bad settings: {}", problem)
}

#[inline(never)]
fn split_address(text: &str) -> usize {
    let (user, rest) = text.split_once('@').unwrap();
    let (host, port) = rest.split_once(':').unwrap();
    user.len() + host.len() * port.len()
}

#[inline(never)]
fn parse_port(text: &str) -> usize {
    text.parse::<u16>().unwrap().into()
}

#[inline(never)]
fn level_name(names: &[&'static str], level: u8) -> &'static str {
    names[usize::from(level)]
}

#[inline(never)]
fn describe_console(level: u8) -> usize {
    format!("console: {}", level_name(&["off", "error", "info"], level)).len()
}

#[inline(never)]
fn describe_file(level: u8) -> usize {
    level_name(&["off", "error", "info", "debug", "trace"], level).len() + 4
}

#[inline(never)]
fn counted_field(bytes: &[u8]) -> usize {
    match bytes.split_first() {
        Some((&length, rest)) => rest[..usize::from(length)].iter().map(|&byte| usize::from(byte)).sum(),
        None => 0,
    }
}

#[inline(never)]
fn unit_in_seconds(unit: &str) -> usize {
    match unit {
        "s" => 1,
        "min" => 60,
        other => panic!("unknown unit {:?}", other),
    }
}

#[inline(never)]
fn total_weight(weights: &[u8]) -> usize {
    let mut total = 0u8;
    for weight in weights {
        total += weight;
    }
    total.into()
}

#[inline(never)]
fn share_per_worker(memory: u8, workers: u8) -> usize {
    usize::from(memory) * 1024 / usize::from(workers)
}

#[inline(never)]
fn read_list(text: &str) -> usize {
    let (opened, closed) = (text.matches('[').count(), text.matches(']').count());
    assert_eq!(opened, closed, "the brackets do not match");
    opened
}

#[inline(never)]
fn read_section(text: &str) -> usize {
    if !text.ends_with(']') {
        fail("a section is not closed");
    }
    text.len()
}

#[inline(never)]
fn read_key(text: &str) -> usize {
    if text.contains(' ') {
        fail("a key holds a space");
    }
    text.len() + 1
}

#[inline(never)]
fn expand(variables: &BTreeMap<&str, &str>, text: &str) -> String {
    match text.strip_prefix('$').and_then(|name| variables.get(name)) {
        Some(value) => expand(variables, value) + "/",
        None => text.to_owned(),
    }
}

#[inline(never)]
fn squeeze_spaces(text: &str) -> usize {
    let mut text = text.to_owned();
    while text.contains("  ") || text.contains('\t') {
        text = text.replace("  ", " ");
    }
    text.len()
}

fn read_line(letter: u8, bytes: &[u8]) -> usize {
    let text = &*String::from_utf8_lossy(bytes);
    let byte = |index: usize| bytes.get(index).copied().unwrap_or(0);
    match letter {
        b'a' | b'b' => split_address(text),
        b'c' => parse_port(text),
        b'd' if byte(0) == b'c' => describe_console(byte(1)),
        b'd' => describe_file(byte(1)),
        b'e' => counted_field(bytes),
        b'f' => unit_in_seconds(text),
        b'g' => total_weight(bytes),
        b'h' => share_per_worker(byte(0), byte(1)),
        b'i' => read_list(text),
        b'j' => read_section(text),
        b'k' => read_key(text),
        b'l' => expand(&text.split(',').filter_map(|pair| pair.split_once('=')).collect(), "$a").len(),
        b'm' => squeeze_spaces(text),
        _ => 0,
    }
}

#[no_mangle]
pub extern "C" fn alloc(size: usize) -> *mut u8 {
    vec![0; size].leak().as_mut_ptr()
}

/// # Safety
///
/// `data` points to `size` bytes.
#[no_mangle]
pub unsafe extern "C" fn LLVMFuzzerTestOneInput(data: *const u8, size: usize) -> usize {
    std::slice::from_raw_parts(data, size).split_first().map_or(0, |(&letter, rest)| read_line(letter, rest))
}

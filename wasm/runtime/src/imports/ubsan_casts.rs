//! Decides clang's `-fsanitize=vptr` checks from the type information in linear memory, as the
//! Itanium C++ ABI lays it out:
//!
//! ```text
//! object:     | vtable pointer | ...
//! vtable:     ... offsets of virtual bases | offset to the whole object | type_info |* functions ...
//! type_info:  | its own vtable | name | nothing, or one base, or: flags, count, (base, offset << 8 | flags)...
//! ```
//!
//! The three forms of `type_info` are told by their shape, since a module need not link the C++
//! library whose vtables would tell them apart.

use crate::imports::ubsan_call::{Call, use_of_pointer};

/// Bounds the walk through a hierarchy that may be garbage.
const MOST_SUBOBJECTS: usize = 10_000;
const MOST_DIRECT_BASES: u32 = 256;
const VIRTUAL_BASE: u32 = 1;

/// An object, or a base within one.
#[derive(Clone, Copy)]
struct Object {
    address: u32,
    type_info: u32,
}

/// What is wrong, if the pointer in this call is not to an object of the class that the code expects.
pub fn check(call: &Call<'_>) -> Option<String> {
    let wanted = Object { address: call.argument(1)?, type_info: call.field(1)? };
    let (usage, class) = (use_of_pointer(call.field(2)?), call.type_name(0)?);
    let wanted_name = name(call, wanted.type_info)?;
    let is_wanted =
        |object: &Object| object.address == wanted.address && name(call, object.type_info) == Some(wanted_name);

    let actual = whole_object(call, wanted.address);
    match actual {
        Some(whole) if subobjects(call, whole).is_none_or(|parts| parts.iter().any(is_wanted)) => return None,
        None if has_vtable_without_type(call, wanted.address) => return None,
        _ => {}
    }
    // A cast from a later base moves the pointer back, perhaps out of the object that it was to.
    let bases = subobjects(call, wanted).unwrap_or_default();
    let source = bases.iter().filter(|base| base.address != wanted.address).find_map(|base| {
        whole_object(call, base.address).filter(|&whole| {
            let is_base = |part: &Object| (part.address, part.type_info) == (base.address, base.type_info);
            subobjects(call, whole).is_some_and(|parts| parts.iter().any(is_base))
        })
    });
    let address = wanted.address;
    let Some(actual) = source.or(actual) else {
        return Some(format!("{usage} {address:#x} as {class}, but no object with virtual functions is there"));
    };
    let actual_class = demangled(name(call, actual.type_info)?);
    Some(match actual.address == address {
        true => format!("{usage} {address:#x} as {class}, but the object is of class '{actual_class}'"),
        false => {
            format!(
                "{usage} {address:#x} as {class}, but the object, at {:#x}, is of class '{actual_class}'",
                actual.address
            )
        }
    })
}

fn whole_object(call: &Call<'_>, address: u32) -> Option<Object> {
    let vtable = call.word(address)?;
    let (to_top, type_info) = (call.word(vtable.checked_sub(8)?)?, call.word(vtable - 4)?);
    name(call, type_info)?;
    Some(Object { address: address.checked_add_signed(to_top as i32)?, type_info })
}

/// As classes have that were compiled with `-fno-rtti`. Nothing can be said about those.
fn has_vtable_without_type(call: &Call<'_>, address: u32) -> bool {
    let vtable = call.word(address).filter(|&vtable| vtable >= 8 && vtable % 4 == 0);
    // Its first entry is a slot of the function table, and those start at 1.
    vtable.is_some_and(|vtable| call.word(vtable - 4) == Some(0) && call.word(vtable).is_some_and(|slot| slot != 0))
}

/// `whole` and all its bases. `None` if they are too many to tell.
fn subobjects(call: &Call<'_>, whole: Object) -> Option<Vec<Object>> {
    let mut found = vec![whole];
    let mut next = 0;
    while let Some(&object) = found.get(next) {
        if found.len() > MOST_SUBOBJECTS {
            return None;
        }
        for (type_info, placement) in direct_bases(call, object.type_info).unwrap_or_default() {
            let offset = placement as i32 >> 8;
            let offset = match placement & VIRTUAL_BASE {
                0 => Some(offset),
                // Its place depends on the whole object, and the vtable has it at this offset.
                _ => (call.word(object.address))
                    .and_then(|vtable| call.word(vtable.checked_add_signed(offset)?))
                    .map(|offset| offset as i32),
            };
            found
                .extend(offset.map(|offset| Object { address: object.address.wrapping_add_signed(offset), type_info }));
        }
        next += 1;
    }
    Some(found)
}

/// Each one's `type_info`, and its offset and flags.
fn direct_bases(call: &Call<'_>, type_info: u32) -> Option<Vec<(u32, u32)>> {
    let word = |position: u32| call.word(type_info.checked_add(4 * position)?);
    let only_base = word(2)?;
    if name(call, only_base).is_some() {
        return Some(vec![(only_base, 0)]);
    }
    let count = word(3).filter(|&count| only_base <= 3 && count <= MOST_DIRECT_BASES)?;
    (0..count)
        .map(|base| word(4 + 2 * base).filter(|&base| name(call, base).is_some()).zip(word(5 + 2 * base)))
        .collect()
}

/// The mangled name in a `type_info`, if that is what `address` points to.
fn name<'a>(call: &'a Call<'_>, address: u32) -> Option<&'a [u8]> {
    if address <= 3 || !address.is_multiple_of(4) {
        return None;
    }
    let name = call.text(call.word(address.checked_add(4)?).filter(|&name| name != 0)?)?;
    let name = name.strip_prefix(b"*").unwrap_or(name);
    let is_class = matches!(name, [b'1'..=b'9' | b'N' | b'S' | b'Z' | b'U', _, ..]);
    (is_class && name.iter().all(|&byte| byte > b' ')).then_some(name)
}

pub fn demangled(name: &[u8]) -> String {
    let symbol = cpp_demangle::Symbol::new(name).ok();
    symbol.and_then(|symbol| symbol.demangle().ok()).unwrap_or_else(|| String::from_utf8_lossy(name).into_owned())
}

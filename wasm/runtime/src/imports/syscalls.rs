//! Takes apart the arguments of the Linux system calls that Emscripten imports.

use wasm_harness::Role;
use wasm_wasi::CURRENT_DIRECTORY;

use crate::guest::Guest;
use crate::imports::messages::c_bytes;

/// The flag of `unlinkat` that makes it `rmdir`.
const REMOVE_DIRECTORY: u32 = 0x200;

/// Gives the call's result, or its error number negated.
pub fn call(guest: &mut dyn Guest, role: Role, arguments: &[u64]) -> i32 {
    let (mut memory, imports) = guest.memory();
    let (wasi, layout) = (&mut imports.wasi, imports.bindings.stat_layout);
    let number = |position: usize| arguments[position] as u32;
    let path = |position: usize| c_bytes(&memory, number(position)).to_vec();
    let first = number(0) as i32;
    match (role, arguments.len()) {
        (Role::Open, _) => wasi.openat(first, &path(1), number(2)),
        (Role::Access, _) => wasi.faccessat(first, &path(1)),
        (Role::Readlink, _) => wasi.readlinkat(first, &path(1)),
        (Role::Mkdir, _) => wasi.mkdirat(first, &path(1)),
        (Role::Rename, _) => wasi.renameat(first, &path(1), number(2) as i32, &path(3)),
        (Role::Unlink, _) => wasi.unlinkat(first, &path(1), number(2) & REMOVE_DIRECTORY != 0),
        (Role::Rmdir, _) => wasi.unlinkat(CURRENT_DIRECTORY, &path(0), true),
        (Role::Getcwd, _) => wasi.getcwd(&mut memory, number(0), number(1)),
        (Role::Fstat, _) => wasi.fstatat(first, b"", layout, &mut memory, number(1)),
        (Role::Stat, 2) => wasi.fstatat(CURRENT_DIRECTORY, &path(0), layout, &mut memory, number(1)),
        (Role::Stat, _) => wasi.fstatat(first, &path(1), layout, &mut memory, number(2)),
        _ => unreachable!("{role} is no system call"),
    }
}

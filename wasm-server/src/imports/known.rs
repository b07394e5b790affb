//! The roles of imports whose names say what they are.

use super::Role;
use crate::module::Import;
use crate::wasi;

pub fn role_of(import: &Import) -> Option<Role> {
    if import.module == "wasi_snapshot_preview1" {
        return wasi::Function::named(&import.name).map(Role::Wasi);
    }
    Some(match import.name.as_str() {
        "exit" | "_exit" | "proc_exit" => Role::Exit,
        "abort" | "_abort" | "_abort_js" | "__assert_fail" => Role::Crash,
        "__wbindgen_throw" | "__wbindgen_rethrow" => Role::Reject,
        "emscripten_resize_heap" => Role::ResizeHeap,
        "emscripten_memcpy_big" | "emscripten_memcpy_js" | "_emscripten_memcpy_js" => Role::Memcpy,
        name => return super::ubsan::Handler::of_import(name).map(Role::Ubsan),
    })
}

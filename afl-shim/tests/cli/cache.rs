//! The cache of compiled code.

use std::fs;
use std::os::unix::fs::MetadataExt;

use test_support::files_in;

use crate::user::User;

const RUN: &str = "XDG_CACHE_HOME=$PWD/cache afl-shim run sum.wat sum 40,2";

#[test]
fn a_whole_entry_is_used_and_a_damaged_one_is_replaced() {
    let user = User::new();
    user.write(
        "sum.wat",
        r#"(module (func (export "sum") (param i32 i32) (result i32) (i32.add (local.get 0) (local.get 1))))"#,
    );
    let expected = user.types(RUN).exits(0).shows("42").stdout;
    let entries = files_in(user.join("cache/afl-shim/compiled"));
    let entry = entries.iter().max_by_key(|entry| entry.metadata().unwrap().len()).unwrap();
    let (whole, inode) = (fs::read(entry).unwrap(), entry.metadata().unwrap().ino());
    user.types(RUN).exits(0);
    assert_eq!(entry.metadata().unwrap().ino(), inode);

    for place in 1..12 {
        let mut damaged = whole.clone();
        damaged[whole.len() * place / 12] ^= 4;
        fs::write(entry, damaged).unwrap();
        assert_eq!(user.types(RUN).exits(0).stdout, expected);
        assert!(fs::read(entry).unwrap() == whole, "place {place}");
    }
}

#[test]
fn a_module_runs_where_there_can_be_no_cache() {
    let user = User::new();
    user.write("sum.wat", r#"(module (func (export "sum") (param i32 i32) (result i32) (i32.const 42)))"#);
    user.write("cache", "a file, and no folder");
    user.types(RUN).exits(0).shows("42");
}

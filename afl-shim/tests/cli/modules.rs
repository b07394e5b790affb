//! Small modules with known behaviour.

/// `check(x)` does `fault` for every x over 1000, and returns x + 1 for the rest.
pub fn gate(fault: &str) -> String {
    format!(
        r#"(module (func $check (export "check") (param $x i32) (result i32)
             (if (i32.gt_u (local.get $x) (i32.const 1000)) (then {fault}))
             (i32.add (local.get $x) (i32.const 1))))"#
    )
}

pub const HARMLESS: &str = "nop";
pub const CRASH: &str = "unreachable";
pub const SPIN: &str = "(loop br 0)";

/// `echo` returns its four arguments.
pub const ECHO: &str = r#"(module
  (func (export "echo") (param i32 i64 f32 f64) (result i32 i64 f32 f64)
    local.get 0 local.get 1 local.get 2 local.get 3))"#;

/// `parse(pointer, length)` returns 1 for input that starts with `O`, and `ignore` reads nothing.
pub const PARSER: &str = r#"(module
  (memory (export "memory") 20)
  (func (export "malloc") (param i32) (result i32) i32.const 1024)
  (func (export "parse") (param $at i32) (param i32) (result i32)
    (if (result i32) (i32.eq (i32.load8_u (local.get $at)) (i32.const 0x4f))
      (then i32.const 1) (else i32.const 0)))
  (func (export "ignore") (param i32 i32)))"#;

/// `check(x)` crashes for one i64 alone.
pub const MAGIC: &str = r#"(module (func (export "check") (param i64)
  (if (i64.eq (local.get 0) (i64.const 0x1badc0de5ca1ab1e)) (then unreachable))))"#;

(module
  (func (export "echo") (param i32 i64 f32 f64) (result i32 i64 i32 i64)
    (local.get 0)
    (local.get 1)
    (i32.reinterpret_f32 (local.get 2))
    (i64.reinterpret_f64 (local.get 3)))

  ;; Traps on one value of each type. Both floats are signalling NaNs, which any conversion would change.
  (func (export "exact") (param i32 i64 f32 f64)
    (br_if 0 (i32.ne (local.get 0) (i32.const 0x8badf00d)))
    (br_if 0 (i64.ne (local.get 1) (i64.const 0x8123456789abcdef)))
    (br_if 0 (i32.ne (i32.reinterpret_f32 (local.get 2)) (i32.const 0xffa12345)))
    (br_if 0 (i64.ne (i64.reinterpret_f64 (local.get 3)) (i64.const 0x7ff4123456789abc)))
    unreachable)
)

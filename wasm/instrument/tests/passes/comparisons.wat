;; with: comparisons
;; The operands of each comparison are logged.
(module
  (func $is_magic (param $n i64) (result i32)
    (i64.eq (local.get $n) (i64.const 0x1234)))
  (func $is_small (param $x f64) (result i32)
    (f64.lt (local.get $x) (f64.const 0.5))))

;; The first byte of the input chooses the outcome. Any state left by an earlier input would show in the result.
(module
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (memory (export "memory") 1)
  (data (i32.const 64) "a word for the dictionary\00")
  (global $runs (mut i32) (i32.const 0))

  (func (export "run") (param $choice i32) (param $turns i32) (result i32)
    (global.set $runs (i32.add (global.get $runs) (i32.const 1)))
    (if (i32.eq (local.get $choice) (i32.const 1)) (then unreachable))
    (if (i32.eq (local.get $choice) (i32.const 2)) (then (call $exit (i32.const 3))))
    (if (i32.eq (local.get $choice) (i32.const 0x12345678)) (then (loop (br 0))))
    (local.set $turns (i32.and (local.get $turns) (i32.const 511)))
    (loop $again
      (local.set $turns (i32.sub (local.get $turns) (i32.const 1)))
      (br_if $again (i32.gt_s (local.get $turns) (i32.const 0))))
    (i32.add (global.get $runs) (local.get $choice)))
)

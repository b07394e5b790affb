;; with: wasmi
;; wasmi has no backtraces, so the original offset of each call and possible trap is stored before it.
(module
  (memory 1)
  (func $caller (result i32)
    (call $load (i32.const 4)))
  (func $load (param $p i32) (result i32)
    (i32.load (local.get $p))))

;; with: null
;; With no heap check, an address is only compared with the end of the null page.
(module
  (memory 2)
  (global $__stack_pointer (mut i32) (i32.const 66576))
  (data (i32.const 1024) "constants")
  (func $load (param $p i32) (result i32)
    (i32.load offset=4 (local.get $p))))

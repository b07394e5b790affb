;; with: stack
;; Where the stack pointer is lowered, its new value is compared with the stack's area.
(module
  (memory 2)
  (global $__stack_pointer (mut i32) (i32.const 66576))
  (data (i32.const 1024) "constants")
  (func $with_frame (local $frame i32)
    (global.set $__stack_pointer (local.tee $frame (i32.sub (global.get $__stack_pointer) (i32.const 32))))
    (global.set $__stack_pointer (i32.add (local.get $frame) (i32.const 32)))))

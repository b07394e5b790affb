;; with: heap
;; An access tests its bits in the shadow, and the malloc family hands its work to the runtime.
(module
  (memory (export "memory") 1)
  (global $top (mut i32) (i32.const 4096))
  (func $malloc (export "malloc") (param $size i32) (result i32)
    (global.get $top)
    (global.set $top (i32.add (global.get $top) (local.get $size))))
  (func $free (export "free") (param $block i32))
  (func $store (export "store") (param $p i32)
    (i32.store (local.get $p) (i32.const 1))))

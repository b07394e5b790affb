;; Reads the input as commands of three i32, which use and misuse a few blocks, the stack and the null page.
(module
  (memory (export "memory") 2)
  (global $__stack_pointer (mut i32) (i32.const 16384))
  (global $top (mut i32) (i32.const 32768))
  (global $freed (mut i32) (i32.const 0))

  ;; Keeps each block's size before it, and gives out the latest freed block again if that is large enough.
  (func $malloc (export "malloc") (param $size i32) (result i32)
    (local $block i32)
    (if (local.tee $block (global.get $freed))
      (then (if (i32.ge_u (i32.load (i32.sub (local.get $block) (i32.const 4))) (local.get $size))
        (then (global.set $freed (i32.const 0)) (return (local.get $block))))))
    (local.set $block (i32.add (global.get $top) (i32.const 4)))
    (global.set $top (i32.add (local.get $block) (local.get $size)))
    (if (i32.ge_u (i32.shr_u (global.get $top) (i32.const 16)) (memory.size))
      (then (drop (memory.grow (i32.add (i32.shr_u (local.get $size) (i32.const 16)) (i32.const 1))))))
    (i32.store (i32.sub (local.get $block) (i32.const 4)) (local.get $size))
    (local.get $block))
  (func $free (export "free") (param i32) (global.set $freed (local.get 0)))
  ;; The sanitizer does the work of these two itself.
  (func $calloc (export "calloc") (param i32 i32) (result i32) unreachable)
  (func $realloc (export "realloc") (param i32 i32) (result i32) unreachable)

  (func $use_stack (param $bytes i32)
    (local $old i32)
    (local.set $old (global.get $__stack_pointer))
    (global.set $__stack_pointer (i32.sub (local.get $old) (local.get $bytes)))
    (i32.store8 (global.get $__stack_pointer) (i32.const 1))
    (global.set $__stack_pointer (local.get $old)))

  (func $command (param $kind i32) (param $slot i32) (param $number i32)
    (local $block i32)
    (local.set $slot (i32.add (i32.const 20000) (i32.shl (local.get $slot) (i32.const 2))))
    (local.set $block (i32.load (local.get $slot)))
    block block block block block block block block
    (br_table 0 1 2 3 4 5 6 7 (local.get $kind))
    end (return (i32.store (local.get $slot) (call $malloc (local.get $number))))
    end (return (i32.store (local.get $slot) (call $calloc (local.get $number) (i32.const 1))))
    end (return (i32.store (local.get $slot) (call $realloc (local.get $block) (local.get $number))))
    end (return (call $free (local.get $block)))
    end (return (i32.store8 (i32.add (local.get $block) (i32.rem_u (local.get $number) (i32.const 200))) (i32.const 7)))
    end (return (memory.fill (local.get $block) (i32.const 9) (i32.rem_u (local.get $number) (i32.const 200))))
    end ;; Into the null page, or past it.
        (return (call $use_stack (i32.add (i32.const 16000) (i32.rem_u (local.get $number) (i32.const 500)))))
    end ;; More than the quarantine holds, and than the shadow covers at first.
        (call $free (call $malloc (i32.const 17000000)))
        (call $free (call $malloc (i32.const 17000000))))

  (func (export "run") (param $at i32) (param $length i32)
    (local $end i32)
    (local.set $end (i32.add (local.get $at) (local.get $length)))
    (loop
      (br_if 1 (i32.ge_u (local.get $at) (local.get $end)))
      (call $command (i32.load (local.get $at)) (i32.load offset=4 (local.get $at)) (i32.load offset=8 (local.get $at)))
      (local.set $at (i32.add (local.get $at) (i32.const 12)))
      (br 0))))

;; Each export takes one i32 and chooses by its low three bits. 0 is always harmless.
(module
  (memory 1)

  (func $recurse (call $recurse))

  (func (export "crash") (param $choice i32)
    (block $none
      (block $stack
        (block $divide
          (block $unreachable
            (block $load
              (br_table $none $load $unreachable $divide $stack $none
                (i32.and (local.get $choice) (i32.const 7))))
            (drop (i32.load (i32.const -4))))
          unreachable)
        (drop (i32.div_u (local.get $choice) (i32.load (i32.const 0)))))
      (call $recurse)))

  ;; 1 hangs, and 2 is the only other way with an edge of its own.
  (func (export "hang") (param $choice i32)
    (local.set $choice (i32.and (local.get $choice) (i32.const 7)))
    (if (i32.eq (local.get $choice) (i32.const 2))
      (then (return)))
    (loop $forever
      (br_if $forever (i32.eq (local.get $choice) (i32.const 1)))))
)

;; with: edges
;; A counter for the entry, both ways out of `if` and `br_if`, each label of `br_table`, and the way back to a loop.
(module
  (func $branches (param $n i32)
    (if (local.get $n) (then (nop)))
    (block $done
      (loop $again
        (br_if $done (local.get $n))
        (br $again)))
    (block $far
      (block $near
        (br_table $near $far $near (local.get $n))))))

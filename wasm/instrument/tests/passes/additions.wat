;; with: additions
;; The whole result: the scratch memory, twins of globals and tables, and the functions that save and restore them.
(module
  (memory 1)
  (table 1 funcref)
  (global $count (mut i32) (i32.const 0))
  (func $bump (export "bump")
    (global.set $count (i32.add (global.get $count) (i32.const 1)))
    (table.set (i32.const 0) (ref.null func))))

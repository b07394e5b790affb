;; with: additions
;; A reset hides the slots that a table has grown by, and a segment only seems dropped.
(module
  (table 1 funcref)
  (elem $once func)
  (func
    (drop (table.grow (table.get (i32.const 0)) (i32.const 1)))
    (table.init $once (i32.const 0) (i32.const 0) (i32.const 0))
    (elem.drop $once)))

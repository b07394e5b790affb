;; with:
;; Each write is marked before it happens, so that the reset knows what to put back.
(module
  (memory 1)
  (table 1 funcref)
  (data $text "abc")
  (func $store (param $p i32)
    (i32.store offset=8 (local.get $p) (i32.const 1)))
  (func $fill (param $p i32) (param $length i32)
    (memory.fill (local.get $p) (i32.const 0) (local.get $length)))
  (func $grow (result i32)
    (memory.grow (i32.const 1)))
  (func $change_structure
    (table.set (i32.const 0) (ref.null func))
    (data.drop $text)))

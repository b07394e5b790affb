;; with:
;; An atomic instruction becomes a check of its alignment, and plain accesses.
(module
  (memory 1 1 shared)
  (func (param $p i32) (result i32)
    (i32.atomic.rmw.add (local.get $p) (i32.const 1))))

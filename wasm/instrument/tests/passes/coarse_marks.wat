;; with: coarse-marks
;; In a large memory, a second mark says where to look for the first.
(module
  (memory 1)
  (func $store (param $p i32)
    (i32.store offset=8 (local.get $p) (i32.const 1))))

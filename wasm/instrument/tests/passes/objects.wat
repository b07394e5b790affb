;; with: additions
;; A write to an object first logs what it overwrites.
(module
  (type $box (struct (field (mut i32))))
  (func (param (ref $box))
    (struct.set $box 0 (local.get 0) (i32.const 1))))

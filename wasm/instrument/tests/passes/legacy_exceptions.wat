;; with:
;; A handler becomes the code after a block, and a `delegate` throws again outside the `try` that it skips.
(module
  (tag $e (param i32))
  (func $f (result i32)
    try (result i32)
      try (result i32)
        (call $f)
      delegate 1
    catch $e
      br 0
    catch_all
      rethrow 0
    end))

;; Fibonacci numbers, two ways.
;;
;;   afl-shim fuzz examples/fibo.wat naive 10
;;
;; `naive` hangs from about n = 42 on, and runs out of call stack once n is in the hundreds of
;; thousands. `clever` does neither.
(module
  (func $naive (export "naive") (param $n i64) (result i64)
    (if (result i64) (i64.lt_s (local.get $n) (i64.const 2))
      (then (local.get $n))
      (else
        (i64.add
          (call $naive (i64.sub (local.get $n) (i64.const 1)))
          (call $naive (i64.sub (local.get $n) (i64.const 2)))))))

  ;; Gives -1 where the result would not fit.
  (func $clever (export "clever") (param $n i64) (result i64)
    (local $current i64)
    (local $next i64)
    (if (i64.gt_s (local.get $n) (i64.const 92))
      (then (return (i64.const -1))))
    (local.set $next (i64.const 1))
    (block $done
      (loop $step
        (br_if $done (i64.le_s (local.get $n) (i64.const 0)))
        (local.get $next)
        (local.set $next (i64.add (local.get $current) (local.get $next)))
        (local.set $current)
        (local.set $n (i64.sub (local.get $n) (i64.const 1)))
        (br $step)))
    (local.get $current)))

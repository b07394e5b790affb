//! Lets the loops that run for every input use the widest vectors that this CPU has.

/// `work` must be marked `#[inline(always)]`, so that it is compiled once for each kind of CPU.
#[inline(always)]
pub fn with_wide_vectors<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f,avx512bw,avx512vl,bmi1")]
        fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        #[target_feature(enable = "avx2,bmi1")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        use std::arch::is_x86_feature_detected as has;
        if has!("avx512f") && has!("avx512bw") && has!("avx512vl") && has!("bmi1") {
            // SAFETY: the CPU has these features.
            return unsafe { with_avx512(work) };
        }
        if has!("avx2") && has!("bmi1") {
            // SAFETY: the CPU has these features.
            return unsafe { with_avx2(work) };
        }
    }
    work()
}

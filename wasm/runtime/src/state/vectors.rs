//! Lets the loops that run for every input use the widest vectors that this CPU has.

/// `work` must be marked `#[inline(always)]`, so that it is compiled once for each kind of CPU.
#[inline(always)]
pub fn with_wide_vectors<R>(work: impl FnOnce() -> R) -> R {
    #[cfg(target_arch = "x86_64")]
    {
        #[target_feature(enable = "avx512f,avx512bw,avx512vl,bmi1,popcnt")]
        fn with_avx512<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        #[target_feature(enable = "avx2,bmi1,popcnt")]
        fn with_avx2<R>(work: impl FnOnce() -> R) -> R {
            work()
        }
        use std::arch::is_x86_feature_detected as has;
        let counts_bits = has!("bmi1") && has!("popcnt");
        if has!("avx512f") && has!("avx512bw") && has!("avx512vl") && counts_bits {
            // SAFETY: the CPU has these features.
            return unsafe { with_avx512(work) };
        }
        if has!("avx2") && counts_bits {
            // SAFETY: the CPU has these features.
            return unsafe { with_avx2(work) };
        }
    }
    work()
}

/// A bit for each byte, set where that is not zero.
#[inline(always)]
pub fn nonzero_bytes(bytes: &[u8; 64]) -> u64 {
    #[cfg(target_arch = "x86_64")]
    {
        use std::arch::x86_64::*;
        let mut zeros = 0;
        for (part, bytes) in bytes.as_chunks::<16>().0.iter().enumerate() {
            // SAFETY: every x86-64 has SSE2, and the load is of these 16 bytes.
            let bits = unsafe {
                _mm_movemask_epi8(_mm_cmpeq_epi8(_mm_loadu_si128(bytes.as_ptr().cast()), _mm_setzero_si128()))
            };
            zeros |= (bits as u64) << (16 * part);
        }
        !zeros
    }
    #[cfg(not(target_arch = "x86_64"))]
    match *bytes == [0; 64] {
        true => 0,
        false => bytes.iter().rev().fold(0, |bits, &byte| bits << 1 | u64::from(byte != 0)),
    }
}

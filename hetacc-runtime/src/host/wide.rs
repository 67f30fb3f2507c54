//! The widest instructions that the processor has. Rust never fuses a multiplication and an
//! addition by itself, so they change no bit.

/// Whether this processor can run a loop's fast code.
#[inline]
pub(crate) fn is_available() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    true
}

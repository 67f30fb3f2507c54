//! The widest instructions that the processor has. Rust never fuses a multiplication and an
//! addition by itself, so they change no bit.

/// Whether this processor can [`run`].
#[inline]
pub(super) fn is_available() -> bool {
    #[cfg(target_arch = "x86_64")]
    return is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma");
    #[cfg(not(target_arch = "x86_64"))]
    true
}

/// Compiles what is inlined into `work` with those instructions. As parameters, `frame` and
/// `scratch` are known to lie apart from the arrays.
///
/// # Safety
///
/// The instructions are available.
#[cfg_attr(target_arch = "x86_64", target_feature(enable = "avx2,fma"))]
#[inline(never)]
pub(super) unsafe fn run<Frame, Scratch, T>(
    frame: &Frame,
    scratch: &mut Scratch,
    work: impl FnOnce(&Frame, &mut Scratch) -> T,
) -> T {
    work(frame, scratch)
}

//! The conversions of the crate `half`, with the hardware's instructions or else with no branch.

/// An `f16`'s bits are so far below those of an `f32` with the same mantissa.
#[cfg(not(target_arch = "nvptx64"))]
const SHIFT: u32 = 13;
/// The difference of the two formats' biases, in an `f32`'s exponent.
#[cfg(not(target_arch = "nvptx64"))]
const REBIAS: u32 = (127 - 15) << 23;
/// The least normal `f16`.
#[cfg(not(target_arch = "nvptx64"))]
const LEAST_NORMAL: f32 = 1.0 / 16384.0;

/// The value of a `bf16` with these bits.
#[inline(always)]
pub fn bf16_to_f32(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

/// The value of an `f16` with these bits.
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub fn f16_to_f32(bits: u16) -> f32 {
    let value;
    // SAFETY: it only sets its result.
    unsafe {
        core::arch::asm!("cvt.f32.f16 {}, {};", out(reg32) value, in(reg16) bits, options(pure, nomem, nostack));
    }
    value
}

/// The value of an `f16` with these bits.
#[cfg(not(target_arch = "nvptx64"))]
#[inline(always)]
pub fn f16_to_f32(bits: u16) -> f32 {
    let size = u32::from(bits & 0x7fff) << SHIFT;
    let size = match bits & 0x7c00 {
        0 => (f32::from_bits(size | LEAST_NORMAL.to_bits()) - LEAST_NORMAL).to_bits(),
        0x7c00 => size | f32::INFINITY.to_bits(),
        _ => size.wrapping_add(REBIAS),
    };
    f32::from_bits(size | u32::from(bits & 0x8000) << 16)
}

/// The bits of the nearest `f16`, or of the even one of two.
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub fn f32_to_f16(value: f32) -> u16 {
    let bits;
    // SAFETY: it only sets its result.
    unsafe {
        core::arch::asm!("cvt.rn.f16.f32 {}, {};", out(reg16) bits, in(reg32) value, options(pure, nomem, nostack));
    }
    bits
}

/// The bits of the nearest `f16`, or of the even one of two.
#[cfg(not(target_arch = "nvptx64"))]
#[inline(always)]
pub fn f32_to_f16(value: f32) -> u16 {
    let size = value.abs();
    let bits = if size.is_nan() {
        0x7e00
    } else if size >= 65536.0 {
        0x7c00
    } else if size < LEAST_NORMAL {
        // The last place of this sum is that of a subnormal `f16`.
        (size + 0.5).to_bits().wrapping_sub(0.5f32.to_bits())
    } else {
        let exact = size.to_bits().wrapping_sub(REBIAS);
        exact.wrapping_add(0xfff).wrapping_add(exact >> SHIFT & 1) >> SHIFT
    };
    (bits | value.to_bits() >> 16 & 0x8000) as u16
}

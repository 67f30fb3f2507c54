//! The float functions of `std`, for a device that has no C library.
//!
//! Rounding, `sqrt`, `mul_add`, `%`, Euclidean division, `powi` and `abs_sub` give the host's bits.
//! The others are within two ulp of the host's `std` for every argument.
//!
//! Each works in its argument's own precision, from exactly rounded operations alone. So it gives
//! the same bits on the host as on the device, and tests on the host speak for both. None can
//! panic, even with overflow checks on.
//!
//! Under `fast_math`, the build fuses and approximates in these too, outside inline assembly.

mod approximate;
mod compensated;
#[rustfmt::skip]
mod constants;
mod detour;
mod exp;
mod half;
mod huge_angle;
mod hyperbolic;
mod inverse_trig;
mod log;
mod pair;
mod power;
mod primitive;
mod real;
mod remainder;
mod trig;

#[cfg(target_arch = "nvptx64")]
pub use approximate::allow_fast_math;
pub use exp::{exp, exp_m1, exp2};
pub use half::{bf16_to_f32, f16_to_f32, f32_to_f16};
pub use hyperbolic::{acosh, asinh, atanh, cosh, sinh, tanh};
pub use inverse_trig::{acos, asin, atan, atan2};
pub use log::{ln, ln_1p, log, log2, log10};
pub use power::{abs_sub, cbrt, hypot, powf, powi};
pub use primitive::{binary32, binary64};
pub use real::Real;
pub use remainder::{div_euclid, hetacc_fmod_f32, hetacc_fmod_f64, rem_euclid};
pub use trig::{cos, sin, sin_cos, tan};

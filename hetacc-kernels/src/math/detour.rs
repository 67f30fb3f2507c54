//! The branch to the reduction of a huge angle, hidden from the optimiser.
//!
//! LLVM merges two equal pieces of assembly, but not two equal branches. With the branch in
//! assembly, the sine and the cosine of one argument share it, and all that follows it.

use super::huge_angle;
use super::real::Real;

#[repr(C)]
struct Reduced<F> {
    r: F,
    quarters: i32,
}

#[cold]
#[inline(never)]
extern "C" fn reduce_huge<F: Real>(x: F) -> Reduced<F> {
    let (quarters, r) = huge_angle::reduce(x);
    let r = r.rounded();
    Reduced { r, quarters }
}

/// The reduction of `x` if it is huge, and otherwise `ordinary`.
#[cfg(not(target_arch = "nvptx64"))]
#[inline(always)]
pub(super) fn reduce_if<F: Real>(is_huge: bool, x: F, ordinary: (i32, F)) -> (i32, F) {
    if !is_huge {
        return ordinary;
    }
    let Reduced { r, quarters } = reduce_huge(x);
    (quarters, r)
}

/// The reduction of `x` if it is huge, and otherwise `ordinary`.
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub(super) fn reduce_if<F: Real>(is_huge: bool, x: F, ordinary: (i32, F)) -> (i32, F) {
    macro_rules! call {
        ($float:ty, $register:ident, $bits:literal) => {{
let mut quarters = ordinary.0;
let mut r = ordinary.1.to_f64() as $float;
            // SAFETY: the call follows the C convention, and the function only reads a constant.
            unsafe {
                core::arch::asm!(
                    "{{",
                    ".reg .pred %is_ordinary;",
                    "setp.eq.b32 %is_ordinary, {is_huge}, 0;",
                    "@%is_ordinary bra $ordinary;",
                    "{{",
                    concat!(".param ", $bits, " $angle;"),
                    ".param .align {align} .b8 $reduced[{size}];",
                    concat!("st.param", $bits, " [$angle], {x};"),
                    "call ($reduced), {function}, ($angle);",
                    concat!("ld.param", $bits, " {r}, [$reduced];"),
                    "ld.param.b32 {quarters}, [$reduced+{offset}];",
                    "}}",
                    "$ordinary:",
                    "}}",
                    is_huge = in(reg32) u32::from(is_huge),
                    x = in($register) x.to_f64() as $float,
                    r = inout($register) r,
                    quarters = inout(reg32) quarters,
                    function = sym reduce_huge::<$float>,
                    align = const align_of::<Reduced<$float>>(),
                    size = const size_of::<Reduced<$float>>(),
                    offset = const core::mem::offset_of!(Reduced<$float>, quarters),
                    options(pure, nomem),
                );
            }
            (quarters, F::from_f64(r.into()))
        }};
    }
    match size_of::<F>() == size_of::<f32>() {
        true => call!(f32, reg32, ".b32"),
        false => call!(f64, reg64, ".b64"),
    }
}

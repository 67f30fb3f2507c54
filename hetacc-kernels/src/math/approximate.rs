//! The hardware's approximations, which take the place of `f32` functions under `fast_math`.
//!
//! Each is a comment in the PTX, which the build turns into code in the kernels that ask for it.
//! It then overwrites the exact result, and `ptxas` removes all that led to that. Other kernels
//! have no branch to pay for.

use super::real::Real;

/// Makes the build relax the float arithmetic of the kernel whose entry this is inlined into.
#[cfg(target_arch = "nvptx64")]
#[inline(always)]
pub fn allow_fast_math() {
    // SAFETY: it is only a comment.
    unsafe { core::arch::asm!("// fast_math", options(nomem, nostack)) }
}

/// Each function returns `exact`, or for `f32` under `fast_math` what its code leaves in `out`.
macro_rules! approximations {
    ($($name:ident($($argument:ident),*) { $($code:literal)+ })+) => {$(
        #[inline(always)]
        #[cfg_attr(not(target_arch = "nvptx64"), allow(unused_variables))]
        pub(super) fn $name<F: Real>(exact: F $(, $argument: F)*) -> F {
            #[cfg(target_arch = "nvptx64")]
            if size_of::<F>() == size_of::<f32>() {
                let result: f32;
                // SAFETY: the code only reads its operands and writes its result.
                unsafe {
                    core::arch::asm!(
                        "mov.b32 {out}, {exact};",
                        $(concat!("// fast_math: ", $code),)+
                        out = out(reg32) result,
                        exact = in(reg32) exact.to_f64() as f32,
                        $($argument = in(reg32) $argument.to_f64() as f32,)*
                        options(pure, nomem, nostack),
                    );
                }
                return F::from_f64(result.into());
            }
            exact
        }
    )+};
}

approximations! {
    // `ptxas` keeps a call whose result is dead. So the test for a slow path takes this instead.
    or_ordinary() { "mov.f32 {out}, 1.0;" }
    sin(x) { "sin.approx.ftz.f32 {out}, {x};" }
    cos(x) { "cos.approx.ftz.f32 {out}, {x};" }
    tan(x) {
        "{{ .reg .f32 %cosine;"
        "cos.approx.ftz.f32 %cosine, {x};"
        "sin.approx.ftz.f32 {out}, {x};"
        "div.approx.ftz.f32 {out}, {out}, %cosine; }}"
    }
    exp2(x) { "ex2.approx.ftz.f32 {out}, {x};" }
    exp(x) {
        "mul.f32 {out}, {x}, 1.4426950408889634;"
        "ex2.approx.ftz.f32 {out}, {out};"
    }
    log2(x) { "lg2.approx.ftz.f32 {out}, {x};" }
    ln(x) {
        "lg2.approx.ftz.f32 {out}, {x};"
        "mul.f32 {out}, {out}, 0.6931471805599453;"
    }
    log10(x) {
        "lg2.approx.ftz.f32 {out}, {x};"
        "mul.f32 {out}, {out}, 0.3010299956639812;"
    }
    powf(x, y) {
        "lg2.approx.ftz.f32 {out}, {x};"
        "mul.f32 {out}, {out}, {y};"
        "ex2.approx.ftz.f32 {out}, {out};"
    }
}

//! Finds out how this toolchain's `std` computes what the device must compute alike.

fn main() {
    // These are compiled for the device alone, so cargo would miss an edit to them.
    println!("cargo::rerun-if-changed=src/gpu");
    println!("cargo::rerun-if-changed=src/atomic/device.rs");
    // Older versions have formulas for `acosh` and `asinh`, which overflow. Newer ones call C.
    if f64::MAX.acosh().is_finite() {
        println!("cargo::rustc-cfg=accurate_inverse_hyperbolics");
    }
}

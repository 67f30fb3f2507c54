//! Kernels whose PTX is known, as far as hetacc relies on it. They are never run.

/// Each `%` must be found, to be made exact.
#[unsafe(no_mangle)]
extern "ptx-kernel" fn remainders(single: &mut [f32; 2], double: &mut [f64; 2]) {
    single[0] %= single[1];
    double[0] %= double[1];
}

/// A call of what nothing defines must be found. That is how a body's effects are refused.
#[unsafe(no_mangle)]
extern "ptx-kernel" fn allocation(out: &mut Option<Box<u32>>) {
    *out = Some(Box::new(1));
}

#[inline(never)]
fn walk(links: &[u32; 256], at: u8) -> u32 {
    match links[usize::from(at)].to_le_bytes() {
        [0, ..] => 1,
        [left, right, ..] => walk(links, left).rotate_left(walk(links, right)),
    }
}

#[unsafe(no_mangle)]
extern "ptx-kernel" fn recursion(links: &mut [u32; 256]) {
    links[0] = walk(links, 1);
}

/// Panics, copies and comparisons must need nothing from outside, and sizes must be read right.
#[unsafe(no_mangle)]
extern "ptx-kernel" fn ordinary(bytes: &mut [u8; 4096], at: usize) {
    let mut copy = *bytes;
    copy[at] ^= 1;
    assert!(copy[..at] != bytes[at..], "the halves at {at} are equal");
    *bytes = copy;
}

/// The rewrites must tell inline assembly from LLVM's own code.
#[unsafe(no_mangle)]
extern "ptx-kernel" fn assembly(x: &mut f32) {
    // SAFETY: the instruction only reads and writes its operand.
    unsafe { core::arch::asm!("cvt.rzi.f32.f32 {0}, {0};", inout(reg32) *x) }
}

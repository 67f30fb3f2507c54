use hetacc::offload;

use std::sync::atomic::{AtomicU32, Ordering};

static mut SCALE: f32 = 1.0;
static SEED: AtomicU32 = AtomicU32::new(0);

#[offload]
fn mutable(x: &mut [f32]) {
    for i in 0..x.len() {
        x[i] *= unsafe { SCALE };
    }
}

fn seed() -> u32 {
    SEED.load(Ordering::Relaxed)
}

#[offload]
fn atomic_in_a_helper(x: &mut [u32]) {
    for i in 0..x.len() {
        x[i] = seed();
    }
}

fn main() {}

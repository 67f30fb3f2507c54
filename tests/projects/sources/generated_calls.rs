// What every program of calls has, once with its attributes and once without.
use std::cell::Cell;
use std::mem;
use std::panic::{AssertUnwindSafe, catch_unwind};

thread_local! {
    static SEEN: Cell<u64> = const { Cell::new(0) };
}

/// Adds to all that the host has seen, in order.
fn see(values: &[u32]) -> u32 {
    let seen = values.iter().fold(SEEN.get(), |hash, &x| (hash.rotate_left(5) ^ u64::from(x)).wrapping_mul(0x100_0000_01b3));
    SEEN.set(seen);
    (seen >> 20) as u32
}

struct Noisy(Vec<u32>);

impl Drop for Noisy {
    fn drop(&mut self) {
        see(&self.0);
    }
}

struct Inner {
    c: Vec<u32>,
}

struct State {
    a: Vec<u32>,
    pair: (Vec<u32>, u32),
    inner: Box<Inner>,
    noisy: Noisy,
}

impl State {
    fn size(&self) -> usize {
        self.a.len()
    }

    fn last(&mut self) -> &mut [u32] {
        &mut self.inner.c
    }
}

trait Stage {
    fn apply(&self, x: &mut [u32]);
}

impl Stage for u32 {
    #[hetacc::offload]
    fn apply(&self, x: &mut [u32]) {
        bump(x, *self);
    }
}

#[hetacc::offload]
fn bump(x: &mut [u32], k: u32) {
    for value in x {
        *value = value.wrapping_mul(3).wrapping_add(k);
    }
}

#[hetacc::offload]
fn mix(from: &[u32], to: &mut [u32]) {
    for (to, from) in to.iter_mut().zip(from) {
        *to = to.rotate_left(3) ^ from;
    }
}

#[hetacc::offload]
fn total(x: &[u32]) -> u32 {
    let mut all = 0;
    for value in x {
        all ^= value;
    }
    all
}

#[hetacc::offload]
fn made(x: &[u32]) -> Vec<u32> {
    x.iter().map(|value| value.wrapping_add(11)).collect()
}

#[hetacc::offload]
fn wrapped(mut x: Vec<u32>, k: u32) -> (Noisy, Option<Vec<u32>>) {
    bump(&mut x, k);
    (Noisy(x.clone()), Some(x))
}

pub fn run([n, _, k]: [usize; 3]) -> String {
    SEEN.set(0);
    // A chain over fewer elements would stay on the host.
    let fresh = |seed: u32| Vec::from_iter((0..n as u32 + 300).map(|at| at.wrapping_mul(seed)));
    let mut state = State { a: fresh(3), pair: (fresh(5), 1), inner: Box::new(Inner { c: fresh(7) }), noisy: Noisy(fresh(9)) };
    let mut x = fresh(11);
    let result = catch_unwind(AssertUnwindSafe(|| f0(&mut state, &mut x, fresh(13), k as u32).map(|kept| see(&kept))));
    for array in [&state.a, &state.pair.0, &state.inner.c, &x] {
        see(array);
    }
    drop(state);
    format!("{:?} {}", result.ok(), SEEN.get())
}

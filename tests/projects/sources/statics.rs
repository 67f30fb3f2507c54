//! Loops that read statics which are set once.

use hetacc::{Device, observe, offload};
use std::collections::HashMap;
use std::sync::{LazyLock, OnceLock};

mod tables {
    use super::*;

    pub(crate) static SQUARES: LazyLock<Vec<u64>> =
        LazyLock::new(|| (0..300).map(|n| n * n).collect());
    pub(crate) static NAMES: LazyLock<HashMap<u8, String>> =
        LazyLock::new(|| [(1, "one".to_owned()), (3, "three".to_owned())].into());

    pub(crate) fn weigh(key: u8) -> u64 {
        SQUARES[usize::from(key)] + NAMES.get(&key).map_or(0, |name| name.len() as u64)
    }
}

static SCALE: OnceLock<(u8, f32)> = OnceLock::new();
static LOUD: LazyLock<[u8; 4]> = LazyLock::new(|| {
    println!("forced");
    [9; 4]
});

#[offload]
fn weights(keys: &[u8], out: &mut [f32]) {
    static ROOTS: LazyLock<[f32; 256]> =
        LazyLock::new(|| std::array::from_fn(|n| (n as f32).sqrt()));
    for (out, &key) in out.iter_mut().zip(keys) {
        *out = tables::weigh(key) as f32 * SCALE.get().unwrap().1 + ROOTS[usize::from(key)];
    }
}

#[offload]
fn loud(keys: &mut [u8]) {
    for key in keys {
        if *key < 4 {
            *key = LOUD[usize::from(*key)];
        }
    }
}

fn main() {
    SCALE.set((0, 0.5)).unwrap();
    let keys = Vec::from_iter(0..=255);
    let run = || {
        let mut out = vec![0.0; 256];
        weights(&keys, &mut out);
        out
    };
    let (out, report) = observe(run);
    assert!(report.loops[0].parallel && report.launches > 0, "{report}");
    assert_eq!(out, Device::SERIAL.run(run));
    assert_eq!(out[1], 3.0);
    // An initialiser with an effect runs only where the serial loop runs it.
    let strict = std::panic::catch_unwind(|| loud(&mut [7; 10])).unwrap_err();
    assert!(
        strict
            .downcast_ref::<String>()
            .unwrap()
            .contains("`LOUD` has no value yet")
    );
    println!("before");
    let mut keys = [LOUD[0] - 8; 10];
    loud(&mut keys);
    assert_eq!(keys, [9; 10]);
}

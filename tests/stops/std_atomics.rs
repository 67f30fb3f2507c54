//! A loop may update `std`'s atomics, also while other threads do.

use crate::harness::*;
use hetacc::offload;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicI16, AtomicU32, AtomicUsize};

const N: usize = 2000;
const THREADS: usize = 4;

fn keys() -> Vec<usize> {
    (0..N).map(|it| it * it % 13).collect()
}

#[derive(Debug, Default)]
struct Statistics {
    counts: [AtomicU32; 13],
    least: Vec<AtomicI16>,
    is_seen: Box<[AtomicBool]>,
    total: Arc<AtomicUsize>,
    parity: AtomicU32,
}

impl Statistics {
    fn new() -> Statistics {
        Statistics {
            least: (0..13).map(AtomicI16::new).collect(),
            is_seen: (0..13).map(|_| false.into()).collect(),
            ..Statistics::default()
        }
    }

    #[offload]
    fn gather(&self, keys: &[usize]) {
        let Statistics { counts, parity, .. } = self;
        for (i, &key) in keys.iter().enumerate() {
            counts[key].fetch_add(3, Relaxed);
            counts[key / 2].fetch_sub(1, Relaxed);
            self.least[key].fetch_min(100 - i as i16, Relaxed);
            self.is_seen[key].fetch_or(true, Relaxed);
            self.total.fetch_add(i, SeqCst);
            parity.fetch_xor(key as u32, Relaxed);
        }
    }
}

/// Runs `work` on several threads at once, a few times on each.
fn together<T: Send>(device: &hetacc::Device, work: impl Fn() -> T + Sync) -> Vec<T> {
    let rounds = || device.run(|| [work(), work(), work()]);
    std::thread::scope(|scope| {
        let threads = Vec::from_iter((0..THREADS).map(|_| scope.spawn(rounds)));
        threads
            .into_iter()
            .flat_map(|it| it.join().unwrap())
            .collect()
    })
}

#[test]
fn no_update_is_lost_to_another_threads() {
    let keys = keys();
    let expected = same(|| {
        let statistics = Statistics::new();
        (0..3 * THREADS).for_each(|_| statistics.gather(&keys));
        statistics
    });
    for device in single_devices() {
        let statistics = Statistics::new();
        together(&device, || statistics.gather(&keys));
        assert_same_bits(&device, &statistics, &expected);
    }
}

#[offload]
fn take_slots(keys: &[usize], next: &[AtomicUsize], slots: &mut [usize]) {
    for (slot, &key) in slots.iter_mut().zip(keys) {
        *slot += next[key].fetch_add(1, Relaxed);
    }
}

#[test]
fn a_result_that_is_used_is_the_serial_one() {
    same(|| {
        let next = Vec::from_iter((0..13).map(AtomicUsize::new));
        (
            filled(1, N, |slots| take_slots(&keys(), &next, slots)),
            next,
        )
    });
}

#[test]
fn threads_never_get_the_same_slot() {
    for device in single_devices() {
        let next = [AtomicUsize::new(0)];
        let mut all = together(&device, || {
            filled(0, N, |slots| take_slots(&[0; N], &next, slots))
        })
        .concat();
        all.sort_unstable();
        assert!(all.into_iter().eq(0..3 * THREADS * N), "on {device}");
    }
}

#[offload]
fn compact(keys: &[usize], tickets: &AtomicU32, kept: &AtomicUsize, out: &mut [u32]) {
    for &key in keys {
        let ticket = tickets.fetch_add(key as u32, Relaxed);
        if key % 2 == 0 {
            out[kept.fetch_add(1, Relaxed)] = ticket;
        }
    }
}

#[test]
fn a_lone_atomic_has_its_serial_value_in_each_iteration() {
    rearranged(1, 2, || {
        let (tickets, kept) = (AtomicU32::new(5), AtomicUsize::new(1));
        (
            filled(0, N, |out| compact(&keys(), &tickets, &kept, out)),
            tickets,
            kept,
        )
    });
}

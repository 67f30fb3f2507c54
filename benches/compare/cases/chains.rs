//! Sorts, a filter and a search for the least value, each as the one call that a user writes.

use crate::contest::Start;
use crate::cuda::Arguments;
use crate::data::{Data, bits};
use crate::results::Comparison;
use crate::rig::Rig;
use hetacc::{View, ViewMut, offload};
use rayon::prelude::*;
use std::fmt::Debug;

/// It has the layout of its namesake in `cub_sort.cu`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[repr(C)]
struct Pair {
    key: u32,
    value: u32,
}

#[offload]
fn keys_in_order(mut keys: ViewMut<u32>) {
    keys.par_sort_unstable();
}

#[offload]
fn pairs_in_order(mut pairs: ViewMut<Pair>) {
    pairs.par_sort_by_key(|pair| pair.key);
}

#[offload]
fn compared_in_order(mut keys: ViewMut<u32>) {
    keys.par_sort_by(u32::cmp);
}

#[offload]
fn positive(values: View<f32>) -> Vec<f32> {
    values
        .iter()
        .copied()
        .filter(|&value| value > 0.0)
        .collect()
}

#[offload]
fn place_of_least(values: View<f32>) -> Option<(usize, f32)> {
    values
        .iter()
        .copied()
        .enumerate()
        .min_by(|a, b| a.1.total_cmp(&b.1))
}

pub(super) fn sort_keys(rig: &Rig) -> Comparison {
    sort(rig, |i| bits(1, i), |&key| key, keys_in_order)
}

pub(super) fn sort_pairs(rig: &Rig) -> Comparison {
    sort(
        rig,
        |i| Pair {
            key: bits(1, i),
            value: i as u32,
        },
        |pair| pair.key,
        pairs_in_order,
    )
}

pub(super) fn sort_compared(rig: &Rig) -> Comparison {
    sort(rig, |i| bits(1, i), |&key| key, compared_in_order)
}

/// Each side's time includes a copy of the unsorted elements.
fn sort<T: Copy + Debug + Default + PartialEq + Send + Sync + 'static>(
    rig: &Rig,
    element: fn(usize) -> T,
    key: fn(&T) -> u32,
    marked: fn(ViewMut<T>),
) -> Comparison {
    let n = 1 << rig.size(27, 15);
    let unsorted: Data<T> = rig.data(n, element);
    let mut expected = unsorted.host().to_vec();
    expected.par_sort_by_key(key);
    unsorted.view().upload();
    let mut output = rig.output(n);
    rig.contest(
        output.view_mut(),
        Start::Filled(T::default()),
        |sorted, i| sorted[i] == expected[i],
    )
    .sized::<T>(&[n])
    .cuda(Arguments::of::<f32>(&[&unsorted]))
    .run(|mut output| {
        output.copy_from_slice(&unsorted.view());
        marked(output);
    })
}

/// CUB leaves its result on the device, so only the kernels count here, and not the way to the `Vec`.
pub(super) fn filter(rig: &Rig) -> Comparison {
    let n = 1 << rig.size(27, 15);
    let values = rig.random::<f32>(n, 1);
    let expected = Vec::from_iter(values.host().iter().copied().filter(|&value| value > 0.0));
    let mut output = rig.output(expected.len());
    rig.contest(output.view_mut(), Start::Filled(f32::NAN), |kept, i| {
        kept[i] == expected[i]
    })
    .sized::<f32>(&[n])
    .cuda(Arguments::of::<f32>(&[&values]))
    .run_kernels(|mut output| output.copy_from_slice(&positive(values.view())))
}

pub(super) fn least(rig: &Rig) -> Comparison {
    let [n] = rig.large();
    let values = rig.random::<f32>(n, 1);
    let expected = values
        .host()
        .iter()
        .enumerate()
        .min_by(|a, b| a.1.total_cmp(b.1))
        .map(|(at, _)| at);
    rig.contest(&mut [0], Start::Filled(usize::MAX), |place, _| {
        Some(place[0]) == expected
    })
    .moving::<f32>(1, &[n])
    .cuda(Arguments::of::<f32>(&[&values]).answering_on_host())
    .run_on_slice(|place| place[0] = place_of_least(values.view()).map_or(0, |(at, _)| at))
}

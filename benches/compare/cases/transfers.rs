//! Loops on the host's memory, with their copies.

use super::grids::{five_points, is_same};
use super::latency::add_slices;
use crate::contest::Start;
use crate::cuda::Arguments;
use crate::data::{uniform, vector};
use crate::loops;
use crate::results::Comparison;
use crate::rig::Rig;
use hetacc::Pinned;
use std::ops::DerefMut;

pub(super) fn add_from_vecs(rig: &Rig) -> Comparison {
    add::<Vec<f32>>(rig)
}

pub(super) fn add_from_pinned(rig: &Rig) -> Comparison {
    add::<Pinned<f32>>(rig)
}

pub(super) fn stream_from_vecs(rig: &Rig) -> Comparison {
    stream::<Vec<f32>>(rig)
}

pub(super) fn stream_from_pinned(rig: &Rig) -> Comparison {
    stream::<Pinned<f32>>(rig)
}

fn random<Host: From<Vec<f32>>>(len: usize, seed: u64) -> Host {
    vector(len, |i| uniform(seed, i)).into()
}

fn add<Host: From<Vec<f32>> + DerefMut<Target = [f32]>>(rig: &Rig) -> Comparison {
    let n = rig.size(1 << 24, 1 << 20) + 611;
    let [a, b, mut c] = [1, 2, 3].map(|seed| random::<Host>(n, seed));
    let a = &*a;
    let b = &*b;
    rig.contest(&mut *c, Start::Filled(f32::NAN), |c, i| c[i] == a[i] + b[i])
        .moving::<f32>(3, &[n])
        .cuda(Arguments::of::<f32>(&[&a, &b]).answering_on_host())
        .run_on_slice(|c| add_slices(a, b, c))
}

/// A stencil whose two grids are four times the memory limit.
///
/// The link's speed is that of one pinned copy up and one down, at the same time, of as many bytes
/// as cross for the stencil. Both grids go up, since the second keeps its edge, and one comes down.
fn stream<Host: From<Vec<f32>> + DerefMut<Target = [f32]>>(rig: &Rig) -> Comparison {
    let shape: [usize; 2] = rig.shape(rig.size(27, 22));
    let cells = shape[0] * shape[1];
    let grid_bytes = cells * size_of::<f32>();
    let device = &rig.device;
    let limit = 2 * grid_bytes / 4;
    let [from, mut to] = [1, 2].map(|seed| random::<Host>(cells, seed));
    let from = &*from;
    let call = |to: &mut [f32]| loops::stencil2d(from.into(), to.into(), shape);

    device.set_memory_limit(Some(limit));
    let report = rig.observed(|| call(&mut to));
    let [up, down] = [report.bytes_to_device, report.bytes_to_host].map(|bytes| bytes as usize);
    // Rows that two chunks share may cross twice. Anything more would flatter the ratio.
    assert!(
        up + down <= 3 * grid_bytes + grid_bytes / 4,
        "too much crossed:\n{report}"
    );
    // The peak is to leave out what earlier cases left in the pool.
    device.set_memory_limit(Some(limit));

    let is_right = |to: &[f32], at: usize| is_same(to[at], five_points(from, at, shape));
    let result = rig
        .contest(&mut *to, Start::Filled(f32::NAN), is_right)
        .sized::<f32>(&shape)
        .cuda(
            Arguments::of::<f32>(&[])
                .sizes(&[up, down])
                .answering_on_host(),
        )
        .run_on_slice(call);
    let memory = device.memory();
    device.set_memory_limit(None);

    let [up_mib, down_mib, peak, allowed, pinned] =
        [up, down, memory.peak, limit, memory.pinned].map(|bytes| bytes >> 20);
    let note = format!(
        "MiB: {up_mib} up, {down_mib} down, a peak of {peak} of {allowed}, {pinned} for staging"
    );
    assert!(
        memory.peak <= limit && pinned <= 256,
        "too much memory. {note}"
    );
    Comparison {
        bytes: Some(up + down),
        note: Some(note),
        ..result
    }
}

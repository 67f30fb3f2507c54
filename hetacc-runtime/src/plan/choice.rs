//! Which of a loop's fast kernels suits a call's sizes.
//!
//! Invariant: all give the same bits, unless the loop has `fast_math`.

use super::tiles::blocks_of_squares;
use crate::description::{Kernel, Kernels, Shape, Work};
use hetacc_footprint::Footprint;
use hetacc_kernels::fold::LONGEST_WHOLE_LOOP;
use hetacc_kernels::frame::private_room;
use std::ops::Range;

/// So many threads keep a large GPU's memory busy.
pub(crate) const ENOUGH_THREADS: u64 = 1 << 16;
/// Smaller squares run at about so many hundredths of the large ones' speed.
const MEDIUM_SPEED: u64 = 80;
/// A thread is best alone with a shorter row.
const SHORTEST_SHARED_ROW: u64 = 10;
/// Where neighbouring threads read neighbouring elements anyway, a group needs a longer loop to pay.
const SHORTEST_SHARED_COLUMN: u64 = 128;
/// A warp needs a longer loop than this.
const LONGEST_NARROW_LOOP: u64 = 64;
/// Small groups have so many rows under way that longer ones would leave the cache between two passes.
const LONGEST_CACHED_ROW: u64 = 256;

/// The cache serves a window of fewer elements as well.
const SMALLEST_WINDOW: u64 = 5;

/// What a call's devices have.
#[derive(Clone, Copy)]
pub(crate) struct Hardware {
    pub(crate) multiprocessors: u32,
    pub(crate) has_tensor_cores: bool,
    /// Whether it is one GPU, which alone can run a loop in phases.
    pub(crate) is_one_gpu: bool,
}

/// The call's arrays have these `spans` in use, and `bytes` gives the whole size of one.
pub(crate) fn kernel(
    kernels: &Kernels,
    footprint: &Footprint,
    spans: &[Range<usize>],
    bytes: impl Fn(usize) -> usize,
    hardware: Hardware,
) -> &'static Kernel {
    let iterations: u64 = footprint.counts.iter().product();
    // Each block clears its copies and adds them up, which takes as long as many iterations.
    let pays = |kernel: &&Kernel| match kernel.shape {
        Shape::Private { arrays, .. } => {
            let most = private_room(arrays.len()).min(iterations as usize / 64);
            let sizes = arrays.iter().map(|&array| bytes(array));
            sizes
                .filter(|&size| (1..=private_room(arrays.len())).contains(&size))
                .max()
                .is_some_and(|size| size <= most)
        }
        _ => false,
    };
    let steps = likely_steps(footprint, spans);
    let chosen = kernels
        .private
        .filter(pays)
        .or_else(|| split(kernels, iterations, steps).filter(|_| hardware.is_one_gpu))
        .or_else(|| windowed(kernels, footprint))
        .or_else(|| group(kernels, iterations, steps));
    chosen
        .or_else(|| squares(kernels, &footprint.counts, hardware))
        .unwrap_or(kernels.fast)
}

/// The steps of the longest inner loop. Where data decides those, they are taken to be an iteration's share of the largest array.
pub(crate) fn likely_steps(footprint: &Footprint, spans: &[Range<usize>]) -> u64 {
    let iterations: u64 = footprint.counts.iter().product();
    let longest = spans.iter().map(|span| span.len() as u64).max();
    footprint
        .longest_inner
        .unwrap_or(longest.unwrap_or(0) / iterations)
}

/// For a few long iterations.
fn split(kernels: &Kernels, iterations: u64, steps: u64) -> Option<&'static Kernel> {
    kernels.split.filter(|kernel| {
        matches!(kernel.shape, Shape::Split { size_bits, .. } if iterations < (ENOUGH_THREADS / 2) >> size_bits)
            && steps > LONGEST_WHOLE_LOOP
    })
}

/// For a large nest whose window fits shared memory, and is worth loading there.
fn windowed(kernels: &Kernels, footprint: &Footprint) -> Option<&'static Kernel> {
    kernels.windowed.filter(|kernel| {
        matches!(kernel.shape, Shape::Tiles { work: Work::Windowed(most), .. }
            if footprint.longest_inner.is_some_and(|side| side <= most) && footprint.inner_steps <= most * most)
            && footprint.inner_steps >= SMALLEST_WINDOW
            && blocks_of_squares(&footprint.counts, kernel.shape).is_some()
    })
}

/// The group that is to run each iteration, if any.
fn group(kernels: &Kernels, iterations: u64, steps: u64) -> Option<&'static Kernel> {
    let wide = kernels.wide?;
    let Shape::Groups {
        is_along_rows,
        has_recurrence,
        loops,
        ..
    } = wide.shape
    else {
        return None;
    };
    let Some((
        narrow,
        Shape::Groups {
            size_bits,
            spans_warps,
            ..
        },
    )) = kernels.narrow.map(|it| (it, it.shape))
    else {
        return Some(wide);
    };
    let is_required = std::ptr::eq(wide, kernels.fast);
    let pays = match is_along_rows {
        true => steps >= SHORTEST_SHARED_ROW,
        false => steps >= SHORTEST_SHARED_COLUMN && iterations < ENOUGH_THREADS / 2,
    };
    let is_narrow = match is_along_rows {
        // A warp of its own would use a part of each sector that it loads.
        false => iterations << size_bits >= ENOUGH_THREADS / if spans_warps { 16 } else { 1 },
        true if steps <= LONGEST_NARROW_LOOP => {
            !is_required || iterations << size_bits >= ENOUGH_THREADS
        }
        // All of a group's threads run a recurrence, so a large group wastes more.
        true => {
            has_recurrence
                && iterations << size_bits >= ENOUGH_THREADS
                && (loops == 1 || steps <= LONGEST_CACHED_ROW)
        }
    };
    (is_required || pays).then_some(if is_narrow { narrow } else { wide })
}

/// For a nest whose threads take squares, the largest that fill the GPU.
fn squares(kernels: &Kernels, counts: &[u64], hardware: Hardware) -> Option<&'static Kernel> {
    let small = kernels.small?;
    let blocks = |kernel: &Kernel| blocks_of_squares(counts, kernel.shape);
    let multiprocessors = u64::from(hardware.multiprocessors);
    let is_worth_it =
        |tensor: &&Kernel| hardware.has_tensor_cores && blocks(tensor) > Some(multiprocessors / 2);
    if let Some(tensor) = kernels.tensor.filter(is_worth_it) {
        return Some(tensor);
    }
    // While the last blocks run, the other multiprocessors are idle.
    let fills =
        |blocks: u64| 100 * blocks >= MEDIUM_SPEED * blocks.next_multiple_of(multiprocessors);
    let medium = kernels
        .medium
        .filter(|_| !blocks(kernels.fast).is_some_and(fills));
    let jammed = medium.unwrap_or(kernels.fast);
    Some(if blocks(jammed).is_some() {
        jammed
    } else {
        small
    })
}

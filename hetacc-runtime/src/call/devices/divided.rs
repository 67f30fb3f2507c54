//! Runs a call in shares, on several devices.
//!
//! Each device has its own copies of the `atomic` arrays that several update, and the host merges them.

use super::cpu_share::CpuShare;
use super::partition::{self, Partition};
use super::passes::{Ending, Execution};
use super::share::DeviceShare;
use super::work_queue::WorkQueue;
use super::{Call, LaunchConfig, Refusal};
use crate::backend::cpu::Variables;
use crate::coherence::HostArray;
use crate::description::Privatised;
use crate::device::Group;
use crate::panic::{Panic, PanicLocation};
use crate::plan::IterationRange;
use crate::queue::Queue;
use smallvec::SmallVec;

pub(super) fn run<'a>(
    call: Call<'a>,
    config: &LaunchConfig,
    group: &'static Group,
    partition: &Partition,
    variables: &mut Variables,
) -> Result<Ending, Refusal> {
    let everyone = || (0..group.workers.len()).map(|worker| (worker, call.range, None));
    let (split, work_queue, atomic_copies, tasks): (
        _,
        _,
        AtomicCopies<'_>,
        SmallVec<[(usize, &IterationRange, _); 8]>,
    ) = match partition {
        Partition::Shares(split) => {
            let shares = split
                .shares
                .iter()
                .map(|share| (share.worker, &share.range, Some(share)));
            (
                Some(&**split),
                None,
                copy_atomics(call, shares.len(), &split.merged, &[]),
                shares.collect(),
            )
        }
        Partition::Dynamic(chunking, merged) => {
            // It is not known which device will write what, so that is the host's.
            let written = |array: &usize| {
                !call.range.extents[*array].written.is_empty() && !merged.contains(array)
            };
            let written = Vec::from_iter((0..call.arrays.len()).filter(written));
            (
                None,
                Some(WorkQueue::new(chunking)),
                copy_atomics(call, group.workers.len(), merged, &written),
                everyone().collect(),
            )
        }
        Partition::Whole(_) => unreachable!("one device's loop is not divided"),
    };
    let call =
        call.async_only_if(!group.has_cpu() && !atomic_copies.has_copies() && work_queue.is_none());
    // A loop that is not waited for could panic before or after it writes a redundant halo.
    let may_repeat = config.measure.is_none() && !(call.is_async && config.main.may_panic);
    let width = split.filter(|_| may_repeat).map_or(0, |split| {
        partition::redundant_halo_width(call, group, split)
    });
    let queue = Queue::current();
    let mut shares = Vec::new();
    let mut cpu_share = None;
    for (number, &(worker, range, share)) in tasks.iter().enumerate() {
        let arrays = atomic_copies
            .arrays
            .get(number)
            .map_or(call.arrays, Vec::as_slice);
        // SAFETY: the range is the call's own, or a share of its plan's split. The arrays are its own or
        // their copies, which outlast the execution below.
        let call = unsafe { call.share(range, arrays) };
        match group.workers[worker] {
            Some(device) => shares.push(DeviceShare {
                interior: share.and_then(|share| share.interior.as_ref()),
                redundant_halo: share.and_then(|share| partition::redundant_halo(share, width)),
                work_queue: work_queue.as_ref(),
                ..DeviceShare::new(call, config, &queue, device)?
            }),
            None => cpu_share = Some(CpuShare::new(call, config, work_queue.as_ref())?),
        }
    }
    let execution = Execution::start(call, config, queue, shares, cpu_share, split)?;
    let mut ending = execution
        .awaited(atomic_copies.has_copies())
        .run(variables)?;
    // SAFETY: the copies were made of this call, and an execution that has any has been waited for.
    let overflow = unsafe { atomic_copies.merge(call) };
    ending.outcome = ending
        .outcome
        .and_then(|totals| overflow.map_or(Ok(totals), Err));
    if split.is_some()
        && !group.are_alike
        && tasks.len() == group.workers.len()
        && ending.outcome.is_ok()
    {
        let count = call.range.outer.end as f64;
        let each = ending
            .tallies
            .iter()
            .map(|tally| (tally.iterations as f64 / count, tally.lasting().clone()));
        group.record(partition::purpose(call), each.collect());
    }
    Ok(ending)
}

/// The arrays as each of some devices sees them.
#[derive(Default)]
struct AtomicCopies<'a> {
    arrays: Vec<Vec<HostArray<'a>>>,
    merged: Vec<Merged>,
}

struct Merged {
    privatised: &'static Privatised,
    seed: Vec<u64>,
    copies: Vec<Vec<u64>>,
}

/// Brings the arrays to the host that are `merged` or `detached`. Each device gets a copy of the
/// first kind, and share the host's own elements of the second.
fn copy_atomics<'a>(
    call: Call<'a>,
    devices: usize,
    merged: &[usize],
    detached: &[usize],
) -> AtomicCopies<'a> {
    let mut atomic_copies = AtomicCopies::default();
    if merged.is_empty() && detached.is_empty() {
        return atomic_copies;
    }
    let again = |_| call.arrays.iter().map(HostArray::again).collect();
    atomic_copies.arrays = (0..devices).map(again).collect();
    for &array in merged.iter().chain(detached) {
        let host_array = &call.arrays[array];
        call.download_operand(array);
        let Some(privatised) = call.privatised(array).filter(|_| merged.contains(&array)) else {
            (atomic_copies.arrays.iter_mut())
                .for_each(|arrays| arrays[array] = host_array.detached(host_array.first));
            continue;
        };
        // The copies are of the whole array, which is borrowed mutably.
        if let Some(subarray) = host_array.subarray() {
            subarray.open(subarray.elements.clone(), true, call.marked.site());
        }
        // SAFETY: the call borrows these bytes, and they have all just been opened for the host.
        let seed = unsafe { privatised.seed(host_array.first, host_array.bytes()) };
        let mut copies = vec![seed.clone(); devices];
        for (arrays, copy) in atomic_copies.arrays.iter_mut().zip(&mut copies) {
            arrays[array] = host_array.detached(copy.as_mut_ptr().cast());
        }
        atomic_copies.merged.push(Merged {
            privatised,
            seed,
            copies,
        });
    }
    atomic_copies
}

impl AtomicCopies<'_> {
    fn has_copies(&self) -> bool {
        !self.merged.is_empty()
    }

    /// Returns the panic of a checked sum that overflows.
    ///
    /// # Safety
    ///
    /// It was made of this call, and no work uses the copies any more.
    unsafe fn merge(&self, call: Call<'_>) -> Option<Panic> {
        self.merged.iter().find_map(
            |Merged {
                 privatised,
                 seed,
                 copies,
             }| {
                let array = &call.arrays[privatised.array];
                // SAFETY: the seed and the copies were made of this array, and no work uses them. The call borrows it
                // mutably, and it has stayed on the host since the devices had only copies.
                let apply = |copy: &Vec<u64>| unsafe {
                    privatised.apply([seed, copy], array.first, array.bytes())
                };
                let message = copies.iter().try_for_each(apply).err()?;
                let file = call.marked.file.to_owned();
                Some(Panic {
                    payload: Box::new(message),
                    place: privatised.checked_at.map(|line| PanicLocation {
                        file,
                        line,
                        column: 1,
                    }),
                })
            },
        )
    }
}

//! Where a call's arrays and totals lie on each device, and in which order its parts run there.

use super::Call;
use super::share::DeviceShare;
use crate::backend::{Failure, PanicRecord};
use crate::coherence::eviction::MemoryLock;
use crate::coherence::{Coherence, HostArray, Locks, Subarray};
use crate::context::{Allocation, Fence, Host};
use crate::plan::{Chunking, Pipelining, SortPlan};
use crate::support::source::Label;
use hetacc_footprint::Ranges;
use hetacc_kernels::frame::{Launch, SCRATCH_ALIGN};

use std::alloc::Layout;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

/// Larger scratch arrays get fewer threads at a time, down to one block.
const MOST_SCRATCH_BYTES: usize = 4 << 30;
/// Small ones get more than fill the device, as long as its cache holds their copies. The end of each launch leaves it idle.
const CACHED_SCRATCH_BYTES: usize = 32 << 20;

/// The fields are dropped in order: the admission covers the memory.
pub(super) struct Placed<'a> {
    /// For each share.
    pub(super) each: Vec<Placement<'a>>,
    pub(super) locks: Locks<'a>,
    pub(super) memory_lock: Option<MemoryLock>,
}

pub(super) struct Placement<'a> {
    pub(super) operands: Vec<Operand<'a>>,
    pub(super) schedule: Schedule,
    pub(super) totals: Allocation,
    pub(super) prefixes: Allocation,
    /// For each scratch array, a copy for each thread or group of so many blocks, which is the most that a launch has.
    pub(super) scratch: Option<(Vec<Allocation>, u32)>,
    /// A sort's steps and workspace.
    pub(super) sort: Option<(SortPlan, Allocation)>,
    /// The launches of the iterations that the device repeats, with a panic record of their own.
    pub(super) redundant_halos: Vec<Launch>,
    pub(super) redundant_halo_panic_record: Option<Arc<dyn PanicRecord>>,
    pub(super) allocations: Vec<Allocation>,
}

pub(super) enum Schedule {
    AtOnce,
    Chunks(Arc<Chunking>, Pipelining),
    /// These parts first, and the others once their halos have arrived at the fence.
    InteriorFirst(Range<u32>, Fence),
}

impl Placement<'_> {
    /// Room for some of an array's elements during this call. Returns where element 0 would be.
    pub(super) fn room_for(
        &mut self,
        array: &HostArray<'_>,
        elements: Range<usize>,
    ) -> Result<*mut u8, Failure> {
        assert!(
            elements.end <= array.len,
            "a footprint lies within its array"
        );
        let allocation = Allocation::new(self.totals.stream(), array.element, elements.len())?;
        let origin = allocation
            .first()
            .wrapping_sub(elements.start * array.element.size());
        self.allocations.push(allocation);
        Ok(origin)
    }

    pub(super) fn is_in_one_piece(&self) -> bool {
        matches!(self.schedule, Schedule::AtOnce)
    }

    /// Where the total of part 0 is, or would be.
    pub(super) fn totals_origin(&self, share: &DeviceShare<'_>) -> *mut u8 {
        let first = share
            .mapped_totals
            .as_ref()
            .map_or(self.totals.first(), |mapped_totals| mapped_totals.first);
        first.wrapping_sub(share.parts.start as usize * totals(share).size())
    }

    /// The same for its prefix.
    pub(super) fn prefixes_origin(&self, share: &DeviceShare<'_>) -> *mut u8 {
        self.prefixes
            .first()
            .wrapping_sub(share.parts.start as usize * share.call.folding.prefix.size())
    }
}

/// That of what a part's kernel writes as its totals. A loop that is split has none for the host.
fn totals(share: &DeviceShare<'_>) -> Layout {
    let room = share.config.main.kernel.shape.room_of_a_part();
    if room.size() == 0 {
        share.call.folding.total
    } else {
        room
    }
}

/// Those of a part's total and prefix that take the device's memory.
fn folds<'a>(share: &DeviceShare<'a>) -> [Layout; 2] {
    let folding = share.call.folding;
    [
        share
            .mapped_totals
            .as_ref()
            .map_or(totals(share), |_| Layout::new::<()>()),
        folding.prefix,
    ]
}

pub(super) fn bytes_of_folds<'a>(share: &DeviceShare<'a>) -> usize {
    folds(share)
        .map(|each| Allocation::bytes(each, share.parts.len()))
        .iter()
        .sum()
}

fn allocate_scratch(share: &DeviceShare<'_>) -> Result<(Vec<Allocation>, u32), Failure> {
    let call = share.call;
    let sizes = || call.compiled.scratch_bytes(|array| call.arrays[array].len);
    let device = share.stream.device;
    let room = MOST_SCRATCH_BYTES.min(device.budget.limit() / 4);
    let each = share.config.main.kernel.shape.iterations_at_once();
    let bytes = (each * sizes().sum::<usize>()).max(1);
    let blocks = (room / bytes)
        .min((device.backend.wave() as usize).max(CACHED_SCRATCH_BYTES / bytes))
        .min(share.parts.len())
        .max(1);
    let allocate = |bytes| {
        let copy = Layout::from_size_align(bytes, SCRATCH_ALIGN).map_err(|_| Failure::Full)?;
        Allocation::new(share.stream, copy, blocks * each)
    };
    Ok((
        sizes().map(allocate).collect::<Result<_, _>>()?,
        blocks as u32,
    ))
}

/// With room for all but its arrays.
pub(super) fn begin<'a>(share: &DeviceShare<'a>) -> Result<Placement<'a>, Failure> {
    let [totals, prefixes] =
        folds(share).map(|each| Allocation::new(share.stream, each, share.parts.len()));
    let with_workspace = |plan: SortPlan| {
        Allocation::new(share.stream, Layout::new::<u8>(), plan.workspace_bytes())
            .map(|workspace| (plan, workspace))
    };
    Ok(Placement {
        sort: share
            .call
            .sort_plan(share.stream.device)
            .map(with_workspace)
            .transpose()?,
        operands: Vec::with_capacity(share.call.arrays.len()),
        schedule: Schedule::AtOnce,
        totals: totals?,
        prefixes: prefixes?,
        scratch: (!share.call.compiled.scratch.is_empty())
            .then(|| allocate_scratch(share))
            .transpose()?,
        redundant_halos: Vec::new(),
        redundant_halo_panic_record: None,
        allocations: Vec::new(),
    })
}

/// One of the loop's arrays. Its ranges count from the first element that the loop sees.
pub(super) struct Operand<'a> {
    pub(super) host: Host,
    pub(super) len: usize,
    pub(super) storage: Storage,
    /// Unless it has windows, what is yet to be uploaded, and what is to be downloaded.
    pub(super) up: Ranges,
    pub(super) down: Ranges,
    /// The bytes that have gone up and come down.
    pub(super) moved: [AtomicUsize; 2],
    /// Unless it is on the device for this call alone.
    pub(super) resident: Option<Subarray<'a>>,
    /// In the coherence state's own indices, what holds nothing if the loop panics.
    pub(super) at_risk: Ranges,
    pub(super) label: Label,
}

pub(super) enum Storage {
    /// Where element 0 is, or would be.
    Whole(*mut u8),
    /// For each slot, room for one chunk's elements.
    Windows(Vec<*mut u8>),
}

impl<'a> Operand<'a> {
    pub(super) fn new(
        call: Call<'a>,
        array: usize,
        storage: Storage,
        resident: Option<Subarray<'a>>,
    ) -> Self {
        let host_array = &call.arrays[array];

        Operand {
            host: Host {
                first: host_array.first,
                element_bytes: host_array.element.size(),
                is_pinned: false,
                strided: host_array.uncopied(),
            },
            len: host_array.len,
            storage,
            up: Ranges::new(),
            down: Ranges::new(),
            moved: Default::default(),
            resident,
            at_risk: Ranges::new(),
            label: call.label(array),
        }
    }

    pub(super) fn moves(&self) -> bool {
        matches!(self.storage, Storage::Windows(_)) || !self.up.is_empty() || !self.down.is_empty()
    }

    /// Where element 0 would be, for a chunk in this slot whose lowest element is `first`.
    pub(super) fn origin(&self, slot: usize, first: usize) -> *mut u8 {
        match &self.storage {
            Storage::Whole(origin) => *origin,
            Storage::Windows(windows) => {
                windows[slot].wrapping_sub(first * self.host.element_bytes)
            }
        }
    }
}

/// The loop's arrays that share one coherence state.
pub(super) fn sharers<'a>(
    share: &DeviceShare<'a>,
    coherence: &Arc<Coherence>,
) -> impl Iterator<Item = usize> {
    let residents = share.call.residents();
    residents.filter_map(move |(array, subarray)| {
        Arc::ptr_eq(subarray.coherence, coherence).then_some(array)
    })
}

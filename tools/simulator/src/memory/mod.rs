//! The one address space of all devices and of pinned memory.
//!
//! A device's address is never used twice, and is far from any other allocation's, so a stray access
//! finds nothing. It is no valid address for the host either.

mod region;
mod shadow;

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

use slab::Slab;

use crate::Fault;
use crate::fault::fail;
pub(crate) use region::{Contents, Region, Word};
pub(crate) use shadow::{Footprint, Horizon, Mode, Observer, Shadow, Stamp, Strength, Usage};

/// Generic addresses of the other state spaces, and of functions, have these top bytes.
pub(crate) mod window {
    pub(crate) const BITS: u32 = 56;
    pub(crate) const SHARED: u64 = 0x51 << BITS;
    pub(crate) const LOCAL: u64 = 0x52 << BITS;
    pub(crate) const PARAMETER: u64 = 0x53 << BITS;
    pub(crate) const CODE: u64 = 0x54 << BITS;
    pub(super) const DEVICE: u64 = 0x10 << BITS;
}

/// Each shared variable has `1 << SHARED_BITS` addresses to itself.
pub(crate) const SHARED_BITS: u32 = 18;

/// The room between two allocations.
const GAP: u64 = 1 << 34;

/// Where an allocation came from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Origin {
    /// `cuMemAlloc`, on this device.
    Allocated(usize),
    /// A pool of this device's.
    Pooled(usize),
    /// A variable of a module on this device.
    Variable(usize),
    /// A block's shared variable.
    Shared,
    /// The host.
    Pinned,
}

impl Origin {
    pub(crate) fn device(self) -> Option<usize> {
        match self {
            Origin::Allocated(device) | Origin::Pooled(device) | Origin::Variable(device) => {
                Some(device)
            }
            Origin::Shared | Origin::Pinned => None,
        }
    }
}

pub(crate) struct Allocation {
    pub(crate) addresses: Range<u64>,
    pub(crate) origin: Origin,
    pub(crate) region: Region,
    pub(crate) shadow: Shadow,
    /// Whether a kernel that may have been meant to write it has given up, as after a panic. The host
    /// learns that only later, so it may copy what nothing wrote.
    pub(crate) may_be_unfinished: bool,
}

impl Allocation {
    pub(crate) fn new(base: u64, origin: Origin, region: Region) -> Allocation {
        Allocation {
            addresses: base..base + region.len() as u64,
            origin,
            region,
            shadow: Shadow::new(base),
            may_be_unfinished: false,
        }
    }

    /// Where in the region those bytes are.
    #[inline]
    pub(crate) fn offsets(&self, address: u64, bytes: usize) -> Result<Range<usize>, Fault> {
        let start = address.wrapping_sub(self.addresses.start);
        if address < self.addresses.start
            || address.saturating_add(bytes as u64) > self.addresses.end
        {
            fail!(
                OutOfBounds,
                "{bytes} bytes at offset {} of {self}",
                start.cast_signed()
            );
        }
        Ok(start as usize..start as usize + bytes)
    }
}

impl fmt::Display for Allocation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let bytes = self.region.len();
        match self.origin {
            Origin::Allocated(device) | Origin::Pooled(device) => {
                write!(f, "an allocation of {bytes} bytes on device {device}")
            }
            Origin::Variable(_) => write!(f, "a global variable of {bytes} bytes"),
            Origin::Shared => write!(f, "a shared variable of {bytes} bytes"),
            Origin::Pinned => write!(f, "{bytes} pinned bytes"),
        }
    }
}

#[derive(Default)]
pub(crate) struct Memory {
    pub(crate) allocations: Slab<Allocation>,
    /// Keys of `allocations`, by their first address.
    by_address: BTreeMap<u64, usize>,
    /// Where the room for the next allocation starts, in the devices' window.
    used: u64,
}

impl Memory {
    /// An address for so many bytes. It is aligned no better than it must be.
    pub(crate) fn reserve(&mut self, bytes: usize, align: usize) -> u64 {
        let start = self.used + GAP;
        self.used = (start + bytes as u64).next_multiple_of(GAP);
        window::DEVICE + start + align as u64
    }

    pub(crate) fn insert(&mut self, allocation: Allocation) {
        let base = allocation.addresses.start;
        (self.by_address).insert(base, self.allocations.insert(allocation));
    }

    pub(crate) fn remove(&mut self, base: u64) {
        if let Some(key) = self.by_address.remove(&base) {
            self.allocations.remove(key);
        }
    }

    pub(crate) fn starting_at(&self, base: u64) -> Option<&Allocation> {
        Some(&self.allocations[*self.by_address.get(&base)?])
    }

    /// The key of the last allocation that has any of those addresses.
    pub(crate) fn overlapping(&self, addresses: Range<u64>) -> Option<usize> {
        let (_, &key) = self.by_address.range(..addresses.end).next_back()?;
        (self.allocations[key].addresses.end > addresses.start).then_some(key)
    }

    /// The key of the allocation that an access at `address` is in, or has most likely missed.
    pub(crate) fn nearest(&self, address: u64) -> Result<usize, Fault> {
        let around = address.saturating_sub(GAP / 4)..address.saturating_add(GAP / 4);
        let inside = self.overlapping(address..address.saturating_add(1));
        match inside.or_else(|| self.overlapping(around)) {
            Some(key) => Ok(key),
            None if (window::DEVICE..window::DEVICE + self.used).contains(&address) => {
                fail!(
                    OutOfBounds,
                    "{address:#x} has been freed, or is far from any allocation"
                )
            }
            None => fail!(OutOfBounds, "{address:#x} is neither a device's nor pinned"),
        }
    }
}

//! Loads, stores and atomic updates, each checked in every lane.

use hetacc_ptx::Space;

use super::ordering::Horizons;
use super::registers::Registers;
use super::state::{BlockState, GridState};
use crate::Fault;
use crate::arithmetic::{Lanes, Update, WARP, extension, lanes_of};
use crate::fault::fail;
use crate::memory::{Mode, Observer, Region, SHARED_BITS, Strength, Word, window};
use crate::program::{Access, Register, Source};

/// The local memory of a warp's threads, one after another.
pub(super) struct Stacks {
    pub(super) region: Region,
    pub(super) bytes_each: usize,
}

/// All the memory that some lanes of a warp can reach.
pub(super) struct Port<'a, 'b> {
    pub(super) grid: &'a mut GridState<'b>,
    pub(super) block: &'a mut BlockState,
    pub(super) horizons: &'a mut Horizons,
    pub(super) stacks: &'a mut Stacks,
    /// Where the running function's frame ends.
    pub(super) stack_top: usize,
    /// The number of the warp's first thread in the launch.
    pub(super) first_thread: u32,
    pub(super) lanes: u32,
}

fn addresses(access: &Access, registers: &Registers<'_>, lanes: u32) -> Result<Lanes, Fault> {
    let address = access.address;
    // Those in the smaller spaces may be in registers of 32 bits.
    let bits = match address.space {
        None | Some(Space::Global) => 64,
        _ => 32,
    };
    let bases = registers.decisive(address.base, lanes, bits, "an address")?;
    Ok(bases.map(|base| base.wrapping_add_signed(address.offset) & u64::MAX >> (64 - bits)))
}

#[inline]
fn resolve(space: Option<Space>, address: u64) -> (Space, u64) {
    let offset = address % (1 << window::BITS);
    match (space, address - offset) {
        (Some(space), _) => (space, address),
        (None, window::SHARED) => (Space::Shared, offset),
        (None, window::LOCAL) => (Space::Local, offset),
        (None, window::PARAMETER) => (Space::Parameter, offset),
        (None, _) => (Space::Global, address),
    }
}

/// An access that has been checked.
struct Target<'a> {
    region: &'a mut Region,
    offset: usize,
    space: Space,
}

impl Port<'_, '_> {
    /// Checks the access in each lane, and calls `visit` with its target.
    #[inline(always)]
    fn for_each_target(
        &mut self,
        access: &Access,
        addresses: &Lanes,
        bytes: usize,
        mode: Mode,
        mut visit: impl FnMut(usize, Target<'_>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let mut lanes = lanes_of(self.lanes).peekable();
        let address_of = |lane: usize| resolve(access.address.space, addresses[lane]);
        if let Some(lane) =
            lanes_of(self.lanes).find(|&lane| addresses[lane] & (bytes as u64 - 1) != 0)
        {
            fail!(
                Misaligned,
                "{bytes} bytes at {:#x}, in lane {lane}",
                addresses[lane]
            );
        }
        while let Some(&first) = lanes.peek() {
            let (space, address) = address_of(first);
            let grid = &mut *self.grid;
            let allocation = match space {
                Space::Local | Space::Parameter => {
                    visit(
                        first,
                        self.private(space, first, address as usize, bytes, mode)?,
                    )?;
                    lanes.next();
                    continue;
                }
                Space::Shared => match self.block.shared.get_mut((address >> SHARED_BITS) as usize)
                {
                    Some(variable) => variable,
                    None => fail!(OutOfBounds, "{address:#x} is in no shared variable"),
                },
                _ => {
                    let key = grid.allocation_at(address)?;
                    &mut grid.memory.allocations[key]
                }
            };
            // Most often all lanes use this allocation.
            let start = allocation.offsets(address, bytes)?.start;
            let origin = addresses[first].wrapping_sub(start as u64);
            let last = (allocation.region.len() - bytes) as u64;
            while let Some(lane) =
                lanes.next_if(|&lane| addresses[lane].wrapping_sub(origin) <= last)
            {
                let offset = addresses[lane].wrapping_sub(origin);
                let address = allocation.addresses.start + offset;
                if access.strength >= Strength::Block {
                    if access.observes {
                        self.horizons.atomic_read(lane, address, &grid.clock);
                    }
                    if mode == Mode::Write {
                        (self.horizons).atomic_write(
                            lane,
                            address,
                            self.block.barrier,
                            &mut grid.clock,
                        );
                    }
                }
                let observer = Observer {
                    thread: self.first_thread + lane as u32,
                    block_bits: grid.block_bits,
                    now: grid.clock.now(),
                    strength: match access.strength {
                        Strength::Weak if self.horizons.fenced[lane] != 0 => Strength::Fenced,
                        strength => strength,
                    },
                    acquired: self.horizons.acquired[lane],
                    barrier: self.block.barrier,
                    lanes: &self.horizons.lanes[lane],
                };
                if let Err(conflict) = allocation.shadow.access(address, bytes, mode, &observer) {
                    let other = conflict.earlier.thread();
                    let verb = if mode == Mode::Write {
                        "writes"
                    } else {
                        "reads"
                    };
                    let past = if conflict.was_write {
                        "written"
                    } else {
                        "read"
                    };
                    fail!(
                        Race,
                        "thread {} {verb} offset {offset} of {allocation}, which thread {} of block {} has {past}",
                        self.first_thread + lane as u32,
                        other % (1 << grid.block_bits),
                        other >> grid.block_bits,
                    );
                }
                let region = &mut allocation.region;
                let offset = offset as usize;
                visit(
                    lane,
                    Target {
                        region,
                        offset,
                        space,
                    },
                )?;
            }
        }
        Ok(())
    }

    /// A place in memory that no other thread writes.
    #[inline(always)]
    fn private(
        &mut self,
        space: Space,
        lane: usize,
        offset: usize,
        bytes: usize,
        mode: Mode,
    ) -> Result<Target<'_>, Fault> {
        let (region, start, len) = match space {
            Space::Local => (
                &mut self.stacks.region,
                lane * self.stacks.bytes_each,
                self.stack_top,
            ),
            _ if mode == Mode::Write => fail!(OutOfBounds, "a write to the kernel's parameters"),
            _ => {
                let len = self.grid.launch.parameters.len();
                (&mut self.grid.launch.parameters, 0, len)
            }
        };
        if offset + bytes > len {
            fail!(
                OutOfBounds,
                "{bytes} bytes at offset {offset} of {len} bytes of `.{space}` memory"
            );
        }
        let offset = start + offset;
        Ok(Target {
            region,
            offset,
            space,
        })
    }

    pub(super) fn load(
        &mut self,
        access: &Access,
        to: &[Register],
        registers: &mut Registers<'_>,
    ) -> Result<(), Fault> {
        let addresses = addresses(access, registers, self.lanes)?;
        let size = access.element.bytes();
        let extend = extension(access.element);
        let bytes = size * to.len();
        let mode = if access.is_coherent {
            Mode::Read
        } else {
            Mode::NonCoherentRead
        };
        if let (Some(Space::Parameter), Source::Constant(_)) =
            (access.address.space, access.address.base)
        {
            // All lanes get the same, so one reads for all.
            let lanes = std::mem::replace(&mut self.lanes, 1);
            let loaded = self.for_each_target(access, &addresses, bytes, mode, |_, target| {
                for (index, &register) in to.iter().enumerate() {
                    let word = target.region.load(target.offset + index * size, size);
                    registers.set(register, lanes, &[extend(word.value); WARP]);
                }
                Ok(())
            });
            self.lanes = lanes;
            return loaded;
        }
        self.for_each_target(access, &addresses, bytes, mode, |lane, target| {
            let Target {
                region,
                offset,
                space,
            } = target;
            for (index, &register) in to.iter().enumerate() {
                let word = region.load(offset + index * size, size);
                let mut word = Word::with_twin(extend(word.value), extend(word.twin()));
                // A stack's values have holes of any size.
                word.is_unwritten = word.difference != 0
                    && space != Space::Local
                    && region.is_unwritten(offset..offset + bytes);
                registers.set_word(register, lane, word);
            }
            Ok(())
        })
    }

    pub(super) fn store(
        &mut self,
        access: &Access,
        from: &[Source],
        registers: &Registers<'_>,
    ) -> Result<(), Fault> {
        let addresses = addresses(access, registers, self.lanes)?;
        let size = access.element.bytes();
        if access.strength >= Strength::Block {
            self.grid.stalls = 0;
        }
        self.for_each_target(
            access,
            &addresses,
            size * from.len(),
            Mode::Write,
            |lane, target| {
                for (index, &source) in from.iter().enumerate() {
                    let word = registers.word(source, lane);
                    if word.is_unwritten
                        && target.space == Space::Global
                        && word.difference << (64 - 8 * size) != 0
                    {
                        fail!(
                            Uninitialised,
                            "lane {lane} stores a value that stems from memory that nothing wrote"
                        );
                    }
                    target
                        .region
                        .store(target.offset + index * size, size, word);
                }
                Ok(())
            },
        )
    }

    pub(super) fn update(
        &mut self,
        access: &Access,
        update: &Update,
        operands: [Source; 2],
        to: Option<Register>,
        registers: &mut Registers<'_>,
    ) -> Result<(), Fault> {
        let addresses = addresses(access, registers, self.lanes)?;
        let size = access.element.bytes();
        let mut has_changed = false;
        self.for_each_target(access, &addresses, size, Mode::Write, |lane, target| {
            let Target {
                region,
                offset,
                space,
            } = target;
            if !matches!(space, Space::Global | Space::Shared) {
                fail!(OutOfBounds, "an atomic update of `.{space}` memory");
            }
            let old = region.load(offset, size);
            let [first, second] = operands.map(|source| registers.word(source, lane));
            if first.is_unwritten || region.is_unwritten(offset..offset + size) {
                fail!(
                    Uninitialised,
                    "lane {lane} makes an atomic update with memory that nothing wrote"
                );
            }
            let words = [old, first, second];
            let is_global = space == Space::Global;
            let value = update(words.map(|word| word.value), is_global);
            let twin = update(words.map(Word::twin), is_global);
            region.store(offset, size, Word::with_twin(value, twin));
            has_changed |= region.load(offset, size).value != old.value;
            if let Some(to) = to {
                registers.set_word(to, lane, old);
            }
            Ok(())
        })?;
        if has_changed {
            self.grid.stalls = 0;
        }
        Ok(())
    }
}
